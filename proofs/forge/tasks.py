"""The search as a job."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from sidelock.harness.files.user_code import blaming, syntax_nodes
from sidelock.harness.jobs import publish
from sidelock.proofs.forge import goals
from sidelock.proofs.forge.attack import ForgeryPlan
from sidelock.proofs.forge.no_pads import without_pads
from sidelock.proofs.forge.replay import check_it_works
from sidelock.proofs.forge.results import Replays, SearchResult, Settings
from sidelock.proofs.forge.search import TRIALS, ForgerySearch
from sidelock.proofs.schemes.catalogue import Entry
from sidelock.proofs.schemes.contracts import drive
from sidelock.proofs.schemes.loading import configure, find_scheme
from sidelock.proofs.schemes.real import HonestMemory, RealChip

ADVERSARY = (
    "It chooses every operation and its data, and sees all that is written to memory or the bus.",
    "It answers every read, also in the middle of an operation, with any XOR of words it has "
    "seen, words of its own, and hashes of these.",
    "It cannot guess a key or a 128-bit word, or use a collision or linear dependency that holds "
    "by chance: AES, HMAC, SHA-256 and GCM's tag are ideal. The first alarm ends the run.",
)
IN_A_RING = "It also multiplies two such words and divides by a third."


def forge_scheme(
    scheme: str, settings: Settings, goal: str, depth: int | None, seed: int
) -> SearchResult:
    return search_scheme(scheme, settings, goal, depth, seed)[0]


def search_scheme(
    scheme: str, settings: Settings, goal: str, depth: int | None, seed: int
) -> tuple[SearchResult, ForgeryPlan | None]:
    entry = find_scheme(scheme)
    with blaming(entry.file):
        return _forge(entry, settings, goals.CHOICES[goal], depth or entry.depth, seed)


def _forge(
    entry: Entry, given: Settings, wanted: tuple[str, ...], depth: int, seed: int
) -> tuple[SearchResult, ForgeryPlan | None]:
    build, settings = configure(entry, given)
    changes = ", ".join(f"{name}={str(settings[name]).lower()}" for name in given)
    check_it_works(build)
    driver = drive(build(RealChip(HonestMemory())))
    about = f"{entry.about} (changed by {changes})" if given else entry.about
    if wanted == (goals.PAD_REUSE,) and (known := without_pads(entry, build, depth)):
        status, reason = known
        return SearchResult(status=status, reason=reason, about=about, settings=settings), None
    search = ForgerySearch(
        build, wanted, seed, lambda: publish(so_far()), declares_pads=entry.file is None
    )
    search.gaps.update(_tests_of_type(entry))
    claims = entry.claims.decided() if entry.claims else []

    def so_far() -> SearchResult:
        bound = {
            "operations": search.depth,
            driver.targets_are: driver.targets,
            "words": driver.words,
        }
        return replace(
            _verdict(search, wanted, depth),
            about=about,
            settings=settings,
            promise=driver.promise,
            claims=claims,
            adversary=[*ADVERSARY, IN_A_RING] if search.uses_ring else [*ADVERSARY],
            bound=None if search.best or search.gaps or search.depth < 1 else bound,
            runs=search.runs,
        )

    while search.depth < depth and not search.best:
        search.deepen(last=search.depth + 1 == depth)
        publish(so_far())
    return so_far(), search.best.attack if search.best else None


def _tests_of_type(entry: Entry) -> Iterator[str]:
    """A symbol passes for an int in all but `type`, which could hide a branch from the search."""
    nodes = syntax_nodes(entry.file) if entry.file else []
    # As in type(self).lines, or type(word).__name__ for a message.
    qualifiers = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="type"), args=[_]) if node not in qualifiers:
                yield f"line {node.lineno} calls type, which may hide a branch (use isinstance)"


def _verdict(search: ForgerySearch, wanted: tuple[str, ...], depth: int) -> SearchResult:
    if search.best:
        attack, accepted, gain = search.best
        replays: Replays = {"accepted": accepted, "trials": TRIALS, **gain}
        return SearchResult(
            status="forged",
            reason=goals.MEANINGS[attack.goal],
            goal=attack.goal,
            attack=attack.described(),
            shortest=not search.gaps,
            replayed=True,
            replays=replays,
        )
    # What no run put to the test must not read as searched for.
    sought = [goal for goal in wanted if goal != goals.PAD_REUSE or search.encryptions]
    if search.depth < depth:
        doubt = f"the search of {depth} operations did not end"
    elif search.gaps:
        doubt = f"no attack was found, but {'; and '.join(sorted(search.gaps))}"
    elif not sought:
        doubt = "no run within the bound encrypts anything"
    elif not search.deliveries and wanted != (goals.PAD_REUSE,):
        doubt = "no run within the bound gets data back"
    else:
        names = " or ".join(sought).replace("-", " ")
        return SearchResult(status="none_found", reason=f"no {names} in up to {depth} operations")
    return SearchResult(status="undecided", reason=doubt)
