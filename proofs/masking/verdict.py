"""The verdict on one design: by composition if it keeps the rules, and otherwise probe by probe."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sidelock.cnf_gen.netlist.manifest import CoreManifest
from sidelock.cnf_gen.netlist.structure import UNDEFINED, Structure
from sidelock.proofs.masking.composition import Composed, NotComposedError, compose
from sidelock.proofs.masking.describe import Describer
from sidelock.proofs.masking.expressions import Source
from sidelock.proofs.masking.outputs import Outputs, output_sharings, resolved
from sidelock.proofs.masking.probes import Probe, Views
from sidelock.proofs.masking.results import MAX_LISTED, Examination, Leak, Model, Part
from sidelock.proofs.masking.search import Search
from sidelock.proofs.masking.simulation import Bench
from sidelock.proofs.masking.stimulus import stimulus_of
from sidelock.proofs.masking.unrolling import Unrolling

_SEEING = {
    "stable": "on stable values",
    "glitch": "with glitches",
    "transition": "with glitches and transitions",
}


class Examiner:
    def __init__(
        self,
        manifest: CoreManifest,
        structure: Structure,
        order: int,
        model: Model,
        *,
        randomness: bool = True,
    ) -> None:
        self._structure, self._order, self._model = structure, order, model
        self._stimulus = stimulus = stimulus_of(manifest, structure, randomness=randomness)
        self._data = structure.fan_out(stimulus.carrying("share", "random"))
        self._views = Views(structure, self._data, model)
        self._describer = Describer(structure, stimulus, self._views)
        self._composed: Composed | None = None
        self._leaks: list[Leak] = []
        sharings = output_sharings(manifest, structure, self._data)
        self._sharings = resolved(structure, sharings)
        netlist = structure.netlist
        self._facts = Examination(
            size={
                "gates": len(netlist.gates),
                "registers": len(netlist.flip_flops),
                "random_bits": len(stimulus.carrying("random")),
                "probes": len(self._views.positions),
            },
            outputs=sharings,
            assumptions=self._assumptions(manifest),
            warnings=self._warnings(manifest, randomness),
        )

    def _assumptions(self, manifest: CoreManifest) -> list[str]:
        netlist = self._structure.netlist
        sharing = (
            "Every cycle brings a new, uniform sharing of new secrets."
            if self._stimulus.is_stream
            else "One uniform sharing of each secret stays on its ports throughout the steps."
        )
        optional = {
            f"The random inputs ({', '.join(manifest.random)}) are uniform, secret and fresh in"
            " every cycle. A mask that stays on its port belongs in held_random.": (
                manifest.random
            ),
            f"The held random inputs ({', '.join(manifest.held_random)}) are uniform, secret and"
            " drawn anew for each run of the steps.": manifest.held_random,
            f"No secret arrives until {_cycles(manifest.warm_up)} after the reset or power-up.": (
                manifest.warm_up
            ),
            "Inputs have the constants that the manifest gives them.": manifest.inputs
            or manifest.step,
            "A register without an initial value powers up with any public value.": any(
                each.initial is None for each in netlist.flip_flops
            ),
            "Each x, z or undriven wire has any public value.": UNDEFINED in netlist.inputs,
            "Asynchronous resets change only between clock edges, and without glitches.": (
                self._structure.asynchronous
            ),
        }
        return [
            sharing,
            *(text for text, holds in optional.items() if holds),
            "The chip keeps these gates and registers, and its wires do not couple.",
        ]

    def _warnings(self, manifest: CoreManifest, randomness: bool) -> list[str]:
        structure, warnings = self._structure, []
        if (manifest.random or manifest.held_random) and not randomness:
            warnings.append("the random inputs were held at 0")
        for role, kind in (("share", "bits of shares"), ("random", "random bits")):
            inputs = (literal >> 1 for literal in self._stimulus.carrying(role))
            if idle := [variable for variable in inputs if not structure.is_read(2 * variable)]:
                example = structure.name(idle[-1])[0]
                warnings.append(f"{kind} that reach no gate: {len(idle):,}, such as {example}")
        return warnings

    @property
    def _claim(self) -> str:
        probes = "no probe depends" if self._order == 1 else f"no {self._order} probes depend"
        return f"{probes} on a secret, {_SEEING[self._model]}"

    @property
    def _lost_gate(self) -> str | None:
        """A gate that is not in the netlist bars a proof, unless all that it read is public."""
        folded = self._structure.folded
        if not (operands := folded.keys() & self._data):
            return None
        places = sorted({place for variable in operands for place in folded[variable]})
        more = f" (and {len(places) - 1:,} more)" if places[1:] else ""
        return (
            f"a gate that reads shares or masks at {places[0]}{more} may have been folded away as"
            " the RTL was read: write it with bitwise operators, or probe a synthesised netlist"
        )

    def by_composition(self) -> Examination | None:
        if self._lost_gate:
            return None
        try:
            self._composed = compose(self._structure, self._stimulus, self._order, self._model)
        except NotComposedError as fault:
            self._facts = replace(self._facts, not_composed=str(fault))
            return None
        return replace(
            self._facts,
            status="proved",
            reason=f"{self._claim}, in any cycle",
            argument="composition",
            gadgets=self._describer.gadgets(self._composed.gadgets)[:MAX_LISTED],
        )

    def by_search(
        self,
        seed: int,
        part: tuple[int, int] = (0, 1),
        publish: Callable[[Part], None] = lambda _: None,
    ) -> Part:
        bench = Bench(self._structure, self._stimulus, seed)
        if not (plain := self._on_every_share(bench)):
            return self._searched(bench, part, publish)
        # That leak stands, and the search is only for one of fewer probes.
        publish(Part(plain))
        with suppress(NotComposedError):
            if fewer := len(plain.leaks[0]["wires"]) - 1:
                compose(self._structure, self._stimulus, fewer, self._model)
                return Part(plain)
        done = self._searched(bench, part, lambda some: publish(some) if some.found.leaks else None)
        return done if done.found.leaks else Part(plain)

    def _on_every_share(self, bench: Bench) -> Examination | None:
        """As many probes as a secret has shares need only sit on its ports."""
        structure, stimulus = self._structure, self._stimulus
        ports: dict[tuple[str, int], dict[int, Probe]] = {}
        for variable, source in stimulus.at(stimulus.reset).items():
            if isinstance(source, Source) and source.role == "share":
                shares = ports.setdefault((source.name, source.bit), {})
                shares[source.share] = Probe(variable, stimulus.reset)
                if len(shares) == source.shares <= self._order:
                    unrolling = Unrolling(structure, stimulus)
                    search = Search(structure, stimulus, self._views, unrolling, bench)
                    search.run_on(tuple(shares.values()))
                    found, self._leaks = self._judged(search, unrolling), []
                    return found if found.leaks else None
        return None

    def _searched(
        self, bench: Bench, part: tuple[int, int], publish: Callable[[Part], None]
    ) -> Part:
        structure, stimulus = self._structure, self._stimulus
        unrolling = Unrolling(structure, stimulus)

        def on_progress(search: Search) -> None:
            publish(Part(self._judged(search, unrolling, is_final=False)))

        search = Search(structure, stimulus, self._views, unrolling, bench, part, on_progress)
        search.run(self._order)
        found = self._judged(search, unrolling)
        control = [variable for variable in structure.next_state if variable not in self._data]
        if found.status == "undecided" and not unrolling.end and control and not self._lost_gate:
            # A long counter may be all that keeps the design from repeating.
            publish(Part(found))
            unrolling = Unrolling(structure, stimulus, control)
            wider = Search(structure, stimulus, self._views, unrolling, None, part)
            wider.run(self._order)
            proof = self._judged(wider, unrolling)
            if proof.status == "proved" and not unrolling.runs_on:
                return Part(replace(proof, argument="free control"), wider.fingerprint)
        return Part(found, search.fingerprint)

    def _judged(
        self, search: Search, unrolling: Unrolling, *, is_final: bool = True
    ) -> Examination:
        describer, cycles = self._describer, max(0, search.cycles - self._stimulus.reset)
        self._leaks += map(describer.leak, search.findings[len(self._leaks) :])
        found = replace(self._facts, cycles=cycles, decided=dict(search.decided))
        if self._leaks:
            wires, secrets = self._leaks[0]["wires"], self._leaks[0]["secrets"]
            verb = "together depend" if wires[1:] else "depends"
            reason = f"{' and '.join(wires)} {verb} on {', '.join(secrets)}, {_SEEING[self._model]}"
            warnings = [*found.warnings, *self._unfilled_masks(search.findings[0].seen)]
            return replace(
                found, status="leakage", reason=reason, leaks=list(self._leaks), warnings=warnings
            )
        if lost := self._lost_gate:
            return replace(found, reason=lost)
        if is_final and search.order == self._order and not search.left:
            if (idle := self._never_filled(unrolling)) and self._gives_nothing(unrolling):
                reason = "the design stays idle, so no share reaches an output"
                reason += ": start it in `step` or `inputs`, or name its controls in `public`"
                return replace(found, reason=reason, warnings=[*found.warnings, *idle])
            is_bounded = not self._stimulus.is_stream
            extent = f"the {_cycles(cycles)} until it is at rest" if is_bounded else "any cycle"
            if unrolling.runs_on:
                extent = f"the first {_cycles(cycles)} only: the design runs on after them"
            return replace(
                found,
                status="proved",
                reason=f"{self._claim}, in {extent}",
                argument="unrolling",
                period=unrolling.period,
                bounded=is_bounded,
                warnings=[*found.warnings, *idle],
            )
        if search.left:
            reason = f"sets of probes that were too large to decide: {len(search.left):,}"
        elif search.order:
            reason = f"no leak at order {search.order}, but larger sets were not all tried"
        elif is_final and search.cycles >= len(self._stimulus.driven):
            reason = f"no leak in {_cycles(cycles)}, but the design's state had not yet repeated"
        else:
            reason = f"no leak was found in the first {_cycles(cycles)}"
        left = [describer.wires(probes) for probes in search.left[:MAX_LISTED]]
        return replace(found, reason=reason, left=left, left_count=len(search.left))

    def _unfilled_masks(self, seen: list[Probe]) -> list[str]:
        """A leak at power-up is real, but a product may never give its first secret so soon."""
        structure, behind = self._structure, set[int]()
        masks = self._data - structure.fan_out(self._stimulus.carrying("share"))
        if not (registers := masks & structure.next_state.keys()):
            return []
        for time in range(max(probe.time for probe in seen), -1, -1):
            stored = (structure.next_state[v] for v in behind if v in structure.next_state)
            wires = (2 * probe.variable for probe in seen if probe.time == time)
            behind = structure.fan_in((*stored, *wires), through_registers=False)
        if not (unfilled := behind & registers):
            return []
        return [
            f"this leak reads {structure.name(min(unfilled))[0]} before a mask has reached it."
            " If the masks run for some cycles before the first secret, give those as warm_up"
        ]

    def _gives_nothing(self, unrolling: Unrolling) -> bool:
        """Whether shares are wired to outputs, and never arrive at one."""
        outputs = self._structure.fan_out(self._stimulus.carrying("share")) & {
            literal >> 1 for word in self._structure.outputs.values() for literal in word
        }
        forms = (values[each] >> 1 for values in unrolling.values for each in outputs)
        return bool(outputs) and not any(map(unrolling.expressions.has_share, forms))

    def _never_filled(self, unrolling: Unrolling) -> list[str]:
        """A design that its stimulus leaves idle is proved for nothing but being idle."""
        structure, has_share = self._structure, unrolling.expressions.has_share
        registers = (
            structure.fan_out(self._stimulus.carrying("share")) & structure.next_state.keys()
        )
        stored = {variable: structure.next_state[variable] >> 1 for variable in sorted(registers)}
        idle = [
            variable
            for variable, source in stored.items()
            if not any(has_share(values[source] >> 1) for values in unrolling.values)
        ]
        if not idle:
            return []
        example = structure.name(idle[0])[0]
        return [
            f"registers that these inputs never fill with a share: {len(idle):,}, such as {example}"
        ]

    def with_properties(self, found: Examination) -> Examination:
        if not self._sharings or self._lost_gate:
            return found
        outputs = Outputs(self._structure, self._stimulus, self._views, self._sharings)
        if self._composed and outputs.follow_domains(self._composed):
            pini: bool | None = True
        else:
            pini = outputs.isolate_probes(self._order, with_own_outputs=False)
        o_pini = None
        if self._model == "transition":
            o_pini = pini and outputs.isolate_probes(self._order, with_own_outputs=True)
        uniform = outputs.are_uniform(at_any_size=found.status == "proved")
        return replace(found, uniform=uniform, pini=pini, o_pini=o_pini)


def _cycles(count: int) -> str:
    return f"{count:,} cycle{'s' * (count != 1)}"
