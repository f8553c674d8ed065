"""Published gadgets, and designs on which a proof that stopped too soon would pass."""

from dataclasses import replace

import pytest
from masked_circuits import Design, add_gadget, gadget, operands

from sidelock.harness.errors import InputError
from sidelock.proofs.masking import counting, search
from sidelock.proofs.masking.results import Part, merged
from sidelock.proofs.masking.verdict import Examiner


def examine(design, order=1, model="transition", **changes):
    manifest, structure = design.read()
    examiner = Examiner(manifest.model_copy(update=changes), structure, order, model)
    return examiner.with_properties(examiner.by_composition() or examiner.by_search(1).found)


def one_secret(*masks):
    return Design({"a": ["a0", "a1"]}, list(masks), [])


def counter_at_its_end(design, bits, initial=0, carry="1"):
    for _ in range(bits):
        bit = design.register("", initial)
        design.registers[bit] = design.gate("xor", bit, carry), initial
        carry = design.gate("and", bit, carry)
    return carry


@pytest.mark.parametrize(
    ("kind", "order", "argument", "pini"),
    [
        ("dom", 1, "unrolling", False),
        ("dom", 2, "unrolling", False),
        ("hpc2", 1, "composition", True),
        ("hpc3", 1, "composition", True),
        ("hpc3", 2, "composition", True),
    ],
)
def test_published_gadgets(kind, order, argument, pini):
    found = examine(gadget(kind, order + 1), order)
    assert (found.status, found.argument) == ("proved", argument)
    assert (found.uniform, found.pini) == (True, pini)


def test_as_many_probes_as_shares_leak():
    found = examine(gadget("hpc3", 2), 2)
    assert found.status == "leakage"
    assert {len(leak["wires"]) for leak in found.leaks} == {2}


def test_fewer_probes_than_that_are_reported_if_they_leak():
    design = one_secret()
    design.gate("xor", "a0", "a1")
    assert examine(design, 2).leaks[0]["wires"] == ["w0@0"]


def test_a_product_without_a_mask_is_not_uniform():
    design = operands(2)
    design.outputs["c"] = [design.gate("and", "a0", "b0"), design.gate("and", "a1", "b1")]
    found = examine(design)
    assert (found.status, found.uniform, found.pini, found.o_pini) == ("proved", False, True, True)


@pytest.mark.parametrize("initial", [0, 1])
def test_a_sharing_that_is_uniform_only_in_every_other_cycle(initial):
    design = operands(2)
    design.random = ["z"]
    mask = design.gate("and", "z", counter_at_its_end(design, 1, initial))
    products = (design.gate("and", f"a{at}", f"b{at}") for at in "01")
    design.outputs["c"] = [design.gate("xor", each, mask) for each in products]
    assert examine(design).uniform is None


def test_a_result_that_comes_after_the_steps_is_not_called_biased():
    design = gadget("dom", 2)
    design.steps = [1]
    assert examine(design).uniform is None


def test_a_gadget_that_reads_its_own_result_leaks_in_transitions():
    design = operands(2)
    design.steps = [1, 0, 0]
    # The register that holds the other share of b, blinded, is read a cycle later as this one.
    b = [design.gate("mux", stored, f"b{at}", "go") for at, stored in enumerate(("q2", "q5"))]
    add_gadget(design, "hpc3", ["a0", "a1"], b)
    assert examine(design, model="glitch").argument == "composition"
    found = examine(design)
    assert found.status == "leakage" and "O-PINI" in found.not_composed


def test_a_leak_at_the_end_of_a_long_pipeline():
    design, shares = one_secret(), ["a0", "a1"]
    for _ in range(40):
        shares = [design.register(each) for each in shares]
    wire = design.gate("xor", *shares)
    assert examine(design, model="stable").leaks[0]["wires"] == [f"{wire}@40"]


def test_steps_that_end_before_the_pipeline_is_full():
    design = one_secret()
    design.steps = [1]
    design.gate("xor", *(design.register(design.register(each)) for each in ("a0", "a1")))
    assert examine(design).leaks[0]["wires"] == ["w0@2"]


def _mask_that_a_counter_stops(bits, initial=0):
    design = one_secret("z")
    mask = design.gate("and", "z", "~" + counter_at_its_end(design, bits, initial))
    design.gate("xor", design.gate("xor", "a0", mask), "a1")
    return design


def test_a_leak_when_a_counter_wraps():
    (leak,) = examine(_mask_that_a_counter_stops(8), model="stable").leaks
    assert leak["wires"][0].endswith("@255")
    assert sorted(leak["probabilities"]) == [0, 1]


def test_a_core_that_is_still_counting_when_its_steps_end(monkeypatch):
    monkeypatch.setattr(search, "_LOOK_AHEAD", 2)

    def verdict(bits):
        design = _mask_that_a_counter_stops(bits)
        design.steps = [1]
        return examine(design, model="stable")

    assert verdict(6).leaks[0]["wires"][0].endswith("@63")
    monkeypatch.setattr(search, "_WITHOUT_A_REPEAT", 2000)
    assert verdict(20).status == "undecided"


def test_a_result_that_is_kept_is_at_rest():
    design = gadget("dom", 2)
    counter_at_its_end(design, 20)
    for share in design.outputs["c"]:
        kept = design.register("")
        design.registers[kept] = design.gate("mux", kept, share, "~go"), 0
    design.steps = [1, 0]
    found = examine(design)
    assert found.status == "proved" and found.reason.endswith("until it is at rest")


@pytest.mark.parametrize(("fixed", "status"), [("a1", "leakage"), ("a0", "proved")])
def test_data_that_goes_round_for_ever(monkeypatch, fixed, status):
    monkeypatch.setattr(search, "_WITHOUT_A_REPEAT", 80_000)
    monkeypatch.setattr(search, "_LOOK_AHEAD", 2)
    design = one_secret("z")
    design.steps, design.public = [1], ["p"]
    design.register("a1")
    # The attacker's enable moves a counter, which stops the mask at its end.
    mark = counter_at_its_end(design, 3, carry="p")
    mask = design.gate("and", "z", f"~{mark}")
    design.gate("xor", design.gate("xor", "a0", mask), fixed)
    found = Examiner(*design.read(), 1, "stable").by_search(1).found
    assert found.status == status
    assert status == "leakage" or found.reason.endswith("the design runs on after them")


def test_a_counter_too_long_to_unroll(monkeypatch):
    monkeypatch.setattr(search, "_WITHOUT_A_REPEAT", 2000)
    monkeypatch.setattr(search, "_LOOK_AHEAD", 2)
    assert examine(_mask_that_a_counter_stops(20), model="stable").status == "undecided"
    # It may power up at its end.
    assert examine(_mask_that_a_counter_stops(4, None), model="stable").status == "leakage"
    harmless = gadget("dom", 2)
    counter_at_its_end(harmless, 20)
    assert examine(harmless).argument == "free control"


def test_a_mask_register_that_is_not_yet_filled():
    design = one_secret("z")
    design.gate("xor", design.gate("xor", "a0", design.register("z", None)), "a1")
    found = examine(design, model="stable")
    assert found.leaks[0]["wires"] == ["w1@0"] and "warm_up" in found.warnings[0]


@pytest.mark.parametrize(("cycles", "status"), [(2, "leakage"), (3, "proved")])
def test_masks_that_run_before_the_first_secret(cycles, status):
    design, mask = one_secret("z"), "z"
    for _ in range(3):
        mask = design.register(mask)
    design.gate("xor", design.gate("xor", "a0", mask), "a1")
    assert examine(design, model="stable", warm_up=cycles).status == status


def test_a_mask_that_is_held_cancels_its_own_copy():
    design = one_secret("z")
    design.steps = [1, 1, 1]
    earlier = design.register(design.gate("xor", "a0", "z"))
    design.gate("xor", design.register(design.gate("xor", "a1", "z")), design.register(earlier))
    fresh = examine(design, model="stable")
    assert fresh.status == "proved" and "(z) are uniform, secret and fresh" in fresh.assumptions[1]
    held = examine(design, model="stable", random=[], held_random=["z"])
    assert held.leaks[0]["wires"] == ["w2@2"] and set(held.leaks[0]["probabilities"]) == {0, 1}
    with pytest.raises(InputError, match="needs steps"):
        examine(design, random=[], held_random=["z"], step=[])


def test_an_output_register_in_the_wrong_domain_is_not_pini():
    design = one_secret("z")
    unmasked = design.gate("xor", design.gate("xor", "a1", "z"), "z")
    design.outputs["c"] = [design.register(unmasked), design.register("a1")]
    found = examine(design)
    assert (found.argument, found.pini) == ("composition", False)


def test_a_design_that_is_left_idle_is_said_to_be():
    design = gadget("dom", 2)
    idle = design.register(design.gate("and", "a0", "~go"))
    (warning,) = examine(design).warnings
    assert warning.endswith(f"never fill with a share: 1, such as {idle}")


def test_a_design_that_never_starts_is_not_proved():
    design = one_secret("z")
    held = [design.register(design.gate("and", share, "~go")) for share in ("a0", "a1")]
    joined = design.register(design.gate("xor", *held))
    manifest, structure = design.read()
    structure = replace(structure, outputs={joined: structure.netlist.wires[joined]})
    found = Examiner(manifest, structure, 1, "transition").by_search(1).found
    assert (found.status, found.reason[:21]) == ("undecided", "the design stays idle")


@pytest.mark.parametrize(("masks", "composes"), [(["z0", "z1"], True), (["z0", "z0"], False)])
def test_a_gadget_that_is_held_in_reset_is_judged_as_if_it_ran(masks, composes):
    def cleared(wire):
        return design.register(design.gate("and", wire, "~go"))

    design = operands(2)
    design.random = sorted(set(masks))
    add_gadget(design, "hpc3", *design.shares.values(), iter(masks).__next__, cleared)
    assert bool(Examiner(*design.read(), 1, "transition").by_composition()) == composes


def test_a_public_input_takes_its_worst_value():
    design = one_secret("z")
    design.public = ["p"]
    design.gate("xor", design.gate("xor", "a0", design.gate("and", "z", "~p")), "a1")
    assert examine(design, model="stable").leaks[0]["public"] == ["p@0"]


@pytest.mark.parametrize("gate", [("mux", "a0", "a1", "go"), ("and", "a0", "w0")])
def test_glitches_pass_a_gate_that_its_other_input_closes(gate):
    design = one_secret()
    design.gate("and", "a1", "0")
    design.gate(*gate)
    assert [examine(design, model=m).status for m in ("stable", "glitch")] == ["proved", "leakage"]


def test_a_register_that_takes_one_share_after_the_other():
    design = one_secret()
    design.steps = [1, 0, 0]
    first = design.register(design.gate("and", "a0", "go"))
    second = design.register(design.gate("and", "a1", "~go"))
    design.gate("xor", first, second)
    assert [examine(design, model=m).status for m in ("glitch", "transition")] == [
        "proved",
        "leakage",
    ]


def test_a_bias_of_one_in_a_thousand_is_confirmed_exactly():
    design = one_secret(*(f"z{at}" for at in range(10)))
    rare = "1"
    for mask in design.random[1:]:
        rare = design.gate("and", rare, mask)
    design.gate("xor", design.gate("xor", "a0", design.gate("and", "z0", f"~{rare}")), "a1")
    (leak,) = examine(design, model="stable").leaks
    assert abs(leak["probabilities"][0] - leak["probabilities"][1]) == 2**-9
    assert leak["confirmed_by"] == "every mask"


def test_what_cannot_be_counted_is_sampled_or_left(monkeypatch):
    monkeypatch.setattr(counting, "MAX_VARIABLES", 0)
    monkeypatch.setattr(search, "_QUICK_VARIABLES", 0)
    design = operands(2)
    add_gadget(design, "dom", *design.shares.values(), register=lambda wire: wire)
    assert examine(design).leaks[0]["secrets"] == ["b"]
    found = Examiner(*gadget("hpc2", 2).read(), 1, "glitch").by_search(1).found
    assert (found.status, found.left_count) == ("undecided", len(found.left)) and found.left


def test_a_leak_that_simulation_does_not_confirm_is_undecided(monkeypatch):
    monkeypatch.setattr(search.Bench, "confirm", lambda *_: None)
    design = one_secret()
    design.gate("xor", "a0", "a1")
    assert examine(design).status == "undecided"


def test_parts_cover_the_sets_between_them():
    def part(number, count):
        return Examiner(*gadget("dom", 3).read(), 2, "glitch").by_search(1, (number, count))

    parts = [part(number, 3) for number in range(3)]
    assert merged(parts) == part(0, 1).found
    assert merged([*parts[:2], Part(parts[2].found, "other")]).status == "undecided"
    stopped = Part(replace(parts[2].found, status="undecided"), parts[2].fingerprint)
    assert merged([*parts[:2], stopped]).status == "undecided"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shares": {}}, "names no secret"),
        ({"shares": {"a": ["a0", "a1"], "b": ["b0", "a1"]}}, "overlaps"),
        ({"shares": {"a": ["a0", "a1"]}}, "nothing drives b0, b1"),
        ({"random": ["z0", "b0"]}, "overlaps"),
        ({"inputs": {"z0": "0"}}, "ties off"),
        ({"random": ["z0", "go"], "inputs": {}}, "go reaches no gate"),
        ({"shares": {"k": ["go", "rst"]}, "inputs": {}}, "shares.k: reaches no gate"),
        ({"outputs": {"c": ["w0", "absent"]}}, "has no wire"),
    ],
)
def test_a_manifest_that_would_prove_the_wrong_thing(changes, message):
    with pytest.raises(InputError, match=message):
        examine(gadget("dom", 2), **changes)
