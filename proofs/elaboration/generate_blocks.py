"""Finds the generate block of each statement, which Yosys's own front end does not record.

slang does, so the design is read again through it. Both unroll loops in order, so the copies of
one statement in one instance pair off. That takes a second, and so is done only for a message.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import top_module
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.netlist import Compiled, Statement, statements_of

_LOOP = re.compile(r"\bgenvar\b")
_SPAN = re.compile(r"(.*):(\d+)(?:\.\d+(?:-(\d+))?)?")


def with_generate_blocks(
    netlist: Compiled,
    named: Collection[str],
    sources: Sources,
    reading: Sequence[str],
    folder: Path,
) -> Compiled:
    """If a statement that is to be `named` needs it. Any that slang cannot pair keeps its path."""
    titles = Counter(each.title for each in netlist.statements)
    is_clear = all(titles[each.title] == 1 for each in netlist.statements if each.name in named)
    if is_clear or not any(map(_LOOP.search, sources.texts.values())):
        return netlist
    sources.uses_slang = True
    try:
        sources.run_yosys(folder, [*reading, "write_json scopes.json"])
    except (InputError, NoAnswerError):
        return netlist
    known = defaultdict(list)
    for each in statements_of(top_module(folder / "scopes.json")):
        known[each.kind, each.place].append(each)

    copies = defaultdict(list)
    for each in sorted(netlist.statements, key=_order):
        copies[each.kind, each.source, each.instance].append(each)
    paths = {}
    for (kind, source, instance), ones in copies.items():
        # Yosys starts a statement at the end of the word before it.
        span = _SPAN.match(source.split("|")[-1])
        lines = range(int(span[3] or span[2]), int(span[2]) - 1, -1) if span else ()
        file = ones[0].place.rpartition(":")[0]
        found = next(filter(None, (known[kind, f"{file}:{line}"] for line in lines)), [])
        inside = [e for e in found if not instance or f"{e.instance}.".startswith(f"{instance}.")]
        if len(inside) == len(ones) and len({each.source for each in inside}) == 1:
            for one, other in zip(ones, sorted(inside, key=_order), strict=True):
                paths[one.name] = other.instance
    statements = [replace(e, instance=paths.get(e.name, e.instance)) for e in netlist.statements]
    return replace(netlist, statements=statements)


def _order(statement: Statement) -> list[int]:
    """Each front end numbers an unlabelled statement as it makes it."""
    return list(map(int, re.findall(r"\d+", statement.name.rpartition("_witness_")[2])))
