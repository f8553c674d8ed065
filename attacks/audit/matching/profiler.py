"""The audit's first half: learn what the target shows from keys that we choose.

Those keys are always the same ones, so that one binary has one set of findings whatever the seed.
It ends by running the target under a fresh key. What each observer sees of those runs goes to
the attacks; the key itself goes only to the caller, to check their answers.
"""

import functools
import operator
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sidelock.attacks.audit.exposure import exposure
from sidelock.attacks.audit.findings import VariableLeak, finding
from sidelock.attacks.audit.matching.analyse import HELD_OUT_RUNS, BitMatching, Runs
from sidelock.attacks.audit.matching.bench import Block
from sidelock.attacks.audit.matching.match import Matcher
from sidelock.attacks.audit.matching.modes import bench_for
from sidelock.attacks.audit.matching.reference import GoldenModel
from sidelock.attacks.audit.matching.slots import CHAINED_RUNS
from sidelock.attacks.audit.matching.wires import WireNames
from sidelock.attacks.audit.observers import STORES, Observers
from sidelock.attacks.audit.profile import AuditSettings, Disclosure, Seen, Sighting, TargetProfile
from sidelock.attacks.audit.results import ACCESS, BUS, RESIDUE, ExposurePoint, LiveVariable
from sidelock.attacks.audit.tracking.access import Tracking
from sidelock.captures.firmware.cache_shape import parse_cache
from sidelock.captures.firmware.emulation.locate import Locator, Origin, Variable
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.notes import footprint, notes
from sidelock.captures.firmware.target import CALL
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.graph import graph_of

_PROFILING_SEED = "profiling"  # no user's seed, so the fresh key is never among these
_PLOTTED_CACHE = "4k,2way,32"  # gives the plot its ways and line, if the user names no cache


def match_wires(image: Path, cipher: str, settings: AuditSettings, seed: int) -> TargetProfile:
    cache, runs, observations = settings.cache, settings.runs, settings.observations
    model, source = GoldenModel(load_cipher(cipher)), random.Random(_PROFILING_SEED)
    circuit = model.circuit
    machine = Machine(Image(image, settings.flat), settings.target)
    bench = bench_for(machine, settings.target, model)
    cases = bench.cases(model.random_keys(runs + HELD_OUT_RUNS, source), source)
    known_answer = bench.run(cases[0])
    # The plot shows the effect of flushes even if the bus observer causes none.
    flushes = settings.interrupts or len(graph_of(circuit).rounds.keys() - {0}) or 1
    interrupts = flushes if settings.interrupts is None else settings.interrupts
    bench.periods = {stage: -(-t.clock // flushes) for stage, t in known_answer.traces.items()}
    reference = bench.run(cases[0], detailed=True)
    shape = parse_cache(cache or _PLOTTED_CACHE)
    observers = Observers(machine, reference, shape if cache else None, interrupts, bench.own)
    fresh = random.Random(seed)
    victim = bench.cases(model.random_keys(1, fresh) * observations, fresh)
    profiled = [*bench.chains(source), *cases]
    for case in (*profiled, *victim):
        observers.add(bench.run(case))

    slices = [block.slices for block in bench.blocks(cases)]
    known = Runs(
        matchers=[Matcher(circuit, each, runs) for each in slices],
        slices=slices,
        block_bits=bench.block_bits(profiled),
        result_bits=bench.result_bits(profiled),
        has_one_kind_of_pair=bench.has_one_kind_of_pair,
        uses_randomness=machine.uses_randomness,
        victim_runs=observations,
    )
    truths, names, locator = bench.blocks(victim), WireNames(circuit), Locator(machine, reference)
    tracking = Tracking(machine.image, settings, bench.roles())
    sightings, curve = [], list[ExposurePoint]()
    while observers.channels:
        (observer, stage), channel = observers.channels.popitem()
        analysis = BitMatching(
            channel,
            observers,
            locator,
            known,
            tracking.public_residue(stage) if observer == RESIDUE else (),
        )
        if (observer, stage) == (STORES if cache else BUS, CALL):
            bits, wire_bits = analysis.direct_matches()
            is_state = ~np.frombuffer(graph_of(circuit).key_side, np.bool_)[wire_bits]
            is_state &= bits < 32 * channel.reference_slots
            curve = exposure(reference, bits[is_state], wire_bits[is_state], shape)
        if observer == ACCESS:
            analysis.groups = tracking.merged(stage, analysis.groups)
        if observer == RESIDUE:
            unshown = observers.unshown_residue(channel, tracking.seen.left_usually[stage])
            tracked = _tracked(channel.origin(slot, locator) for slot in unshown)
            analysis.groups |= {v: each for v, each in tracked.items() if v not in analysis.groups}
        if observer != STORES:
            sightings.append(_sighting(observer, stage, analysis, names, truths[analysis.block]))
    profile = TargetProfile(
        architecture=machine.image.architecture.name,
        instructions={stage: trace.instructions for stage, trace in reference.traces.items()},
        interrupts=interrupts,
        flushes=flushes,
        runs=len(profiled),
        # With fresh randomness, only the chains show that a change is the key's doing.
        telling_runs=CHAINED_RUNS if machine.uses_randomness else len(profiled),
        key=circuit.format_key(victim[0].key),
        key_bits=len(circuit.key_variables),
        sightings=sightings[::-1],
        exposure=curve,
        notes=notes(machine, locator.debug, footprint(machine, reference)),
    )
    return tracking.completed(profile)


def _tracked(origins: Iterable[Origin]) -> dict[Variable, VariableLeak]:
    """A flag that one key in millions sets has one value in all runs."""
    leaks: dict[Variable, VariableLeak] = {}
    for origin in origins:
        leak = VariableLeak(origin.variable, depends_on="key", is_compared=False)
        leaks.setdefault(origin.variable, leak).origins[origin] += 1
    return leaks


def _all_hold(analysis: BitMatching, truth: list[int]) -> bool:
    return all(
        functools.reduce(operator.xor, (truth[variable] for variable in variables)) == lanes
        for facts in analysis.facts.values()
        for variables, lanes in facts.items()
    )


def _sighting(
    observer: str,
    stage: str,
    analysis: BitMatching,
    names: WireNames,
    truth: Block,
) -> Sighting:
    groups = sorted(analysis.groups.values(), key=lambda g: (-len(g.wire_bits), -g.secret_bits))
    numbers = {group.variable: at for at, group in enumerate(groups)}
    sources = (
        Disclosure(tuple(sorted(numbers[owner] for owner in owners)), tuple(facts.items()), is_firm)
        for (owners, is_firm), facts in analysis.facts.items()
    )
    return Sighting(
        observer=observer,
        stage=stage,
        findings=[finding(observer, stage, group, names) for group in groups],
        live_context=[
            LiveVariable(variable=variable.name, bytes=size)
            for variable, size in analysis.live_context.items()
        ],
        seen=Seen(truth.texts, tuple(sources)),
        is_exhaustive=analysis.is_exhaustive,
        is_sound=_all_hold(analysis, truth.slices),
    )
