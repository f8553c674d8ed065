"""The audit's first half: learn what the target shows from keys that we choose.

It ends by running the target under a fresh key. What each observer sees of those runs goes to
the attacks; the key itself goes only to the caller, to check their answers.
"""

import functools
import operator
import random
from pathlib import Path

import numpy as np

from sidelock.attacks.audit.exposure import exposure
from sidelock.attacks.audit.findings import finding
from sidelock.attacks.audit.matching.analyse import HELD_OUT_RUNS, Analysis
from sidelock.attacks.audit.matching.bench import Bench
from sidelock.attacks.audit.matching.match import Matcher
from sidelock.attacks.audit.matching.reference import Case, Model
from sidelock.attacks.audit.matching.slots import CHAINED_RUNS
from sidelock.attacks.audit.matching.wires import WireNames
from sidelock.attacks.audit.observers import BUS, STORES, Observers
from sidelock.captures.firmware.cache_shape import parse_cache
from sidelock.captures.firmware.compile import Compiler, build
from sidelock.captures.firmware.emulation.locate import Locator
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import CALL, Target
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.harness.records import Json

_PLOTTED_CACHE = "4k,2way,32"


def compile_sources(sources: list[str], compiler: Json, target: Json, output: str) -> bool:
    build(
        [Path(source) for source in sources], Compiler(**compiler), Target(**target), Path(output)
    )
    return True


def profile(
    image: str,
    digest: str,
    cipher: str,
    target: Json,
    cache: str | None,
    interrupts: int | None,
    runs: int,
    observations: int,
    seed: int,
) -> Json:
    """`digest` is the image's hash, so that a resumed run repeats this if the build changed."""
    model, source = Model(load_cipher(cipher)), random.Random(seed)
    circuit = model.circuit
    machine = Machine(Image(Path(image)), Target(**target))
    bench = Bench(machine, model)
    cases = model.random_cases(model.random_keys(runs + HELD_OUT_RUNS, source), source)
    known_answer = bench.run(cases[0])
    # The plot shows the effect of flushes even if the bus observer causes none.
    flushes = interrupts or len(graph_of(circuit).rounds.keys() - {0})
    interrupts = flushes if interrupts is None else interrupts
    bench.periods = {stage: -(-t.clock // flushes) for stage, t in known_answer.traces.items()}
    reference = bench.run(cases[0], detailed=True)
    shape = parse_cache(cache or _PLOTTED_CACHE)
    observers = Observers(machine, reference, shape if cache else None, interrupts)
    victim = model.random_cases(model.random_keys(1, source) * observations, source)
    profiled = [*model.chains(source), *cases]
    for case in (*profiled, *victim):
        observers.add(bench.run(case))

    slices = model.slices([c.key for c in cases], [c.plaintext for c in cases], PLAINTEXT)
    matcher, names = Matcher(circuit, slices, runs), WireNames(circuit)
    truth = model.slices([c.key for c in victim], [c.plaintext for c in victim], PLAINTEXT)
    locator, blocks = Locator(machine, reference), model.block_bits(profiled)
    channels, curve = [], []
    while observers.channels:
        (observer, stage), channel = observers.channels.popitem()
        analysis = Analysis(
            channel,
            observers,
            locator,
            matcher,
            slices,
            blocks,
            machine.uses_randomness,
            observations,
        )
        if (observer, stage) == (STORES if cache else BUS, CALL):
            bits, wire_bits = analysis.direct_matches()
            is_state = ~np.frombuffer(graph_of(circuit).key_side, np.bool_)[wire_bits]
            is_state &= bits < 32 * channel.reference_slots
            curve = exposure(reference, bits[is_state], wire_bits[is_state], shape)
        if observer != STORES:
            summary = _summary(observer, stage, analysis, names, victim)
            channels.append(summary | {"is_sound": _all_hold(analysis, truth)})
    return {
        "architecture": machine.image.architecture.name,
        "instructions": {stage: trace.instructions for stage, trace in reference.traces.items()},
        "interrupts": interrupts,
        "flushes": flushes,
        "runs": CHAINED_RUNS + len(cases),
        # With fresh randomness, only the chains show that a change is the key's doing.
        "telling_runs": CHAINED_RUNS + len(cases) * (not machine.uses_randomness),
        "key": circuit.format_key(victim[0].key),
        "channels": channels[::-1],
        "exposure": curve,
        "notes": _notes(machine, locator),
    }


def _all_hold(analysis: Analysis, truth: list[int]) -> bool:
    """Whether the facts are true of the victim. If not, they bound nothing."""
    return all(
        functools.reduce(operator.xor, (truth[variable] for variable in variables)) == lanes
        for facts in analysis.facts.values()
        for variables, lanes in facts.items()
    )


def _summary(
    observer: str, stage: str, analysis: Analysis, names: WireNames, victim: list[Case]
) -> Json:
    groups = sorted(analysis.groups.values(), key=lambda g: (-len(g.wire_bits), -g.secret_bits))
    numbers = {group.variable: at for at, group in enumerate(groups)}
    return {
        "observer": observer,
        "stage": stage,
        "findings": [finding(observer, stage, group, names) for group in groups],
        "live_context": [
            {"variable": variable.name, "bytes": size}
            for variable, size in analysis.live_context.items()
        ],
        "exhaustive": analysis.is_exhaustive,
        "seen": {
            "blocks": [[case.plaintext, case.ciphertext] for case in victim],
            "sources": [
                {"findings": sorted(map(numbers.__getitem__, owners)), "facts": list(facts.items())}
                for owners, facts in analysis.facts.items()
            ],
        },
    }


def _notes(machine: Machine, locator: Locator) -> list[str]:
    notes = [
        f"The stub {stub.function} was never called. It may have been inlined."
        for stub in machine.target.replaced
        if stub not in machine.stubs_called
    ]
    if locator.debug.is_damaged:
        notes.append("Some debug information could not be read, so names and lines may be missing.")
    elif not locator.debug.is_present:
        notes.append("The image has no debug information: build it with -g for names and lines.")
    return notes
