import itertools
import random
import re

import pytest

import sidelock
from sidelock.attacks.enabling.protect import smallest_protection
from sidelock.attacks.enabling.summary import comparison
from sidelock.attacks.enabling.tasks import estimate_set, published_within
from sidelock.attacks.enabling.wires import candidates
from sidelock.cnf_gen.ciphers import load_cipher
from support import ROOT


def sets(entries):
    return {frozenset(entry["wires"]) for entry in entries}


def test_des_state_words_merge_into_fourteen_values():
    found = candidates(load_cipher("des"), None)
    assert list(found.aliases) == [f"L{i}" for i in range(3, 17)]
    assert found.aliases["L5"] == ["R4", "ER4"]
    assert set(found.public) == {"L1", "R1", "L2", "R16", "L17", "R17"}


def test_keyless_bijections_are_one_value_and_round_keys_are_not():
    wanted = ["r3.start", "R3.M_COL", "r3.k_sch", "r4.k_sch"]
    aliases = candidates(load_cipher("aes128"), wanted).aliases
    assert list(aliases) == ["r3.start", "r3.k_sch", "r4.k_sch"]
    assert set(aliases["r3.start"]) == {"r3.s_box", "r3.s_row", "r3.m_col"}


def test_estimates_follow_the_window_and_not_its_position():
    wires = ["L5 L6", "L7 L8 L11 L12", "L13 L14", "L6 L7", "L9"]
    found = [estimate_set("des", names.split(), 4) for names in wires]
    assert [e.outlook for e in found] == ["easy", "easy", "easy", "borderline", "hopeless"]
    assert found[0].shape == found[1].shape == found[2].shape != found[3].shape


def test_protection_is_a_smallest_hitting_set():
    rng, wires = random.Random(1), list("abcdefgh")
    for _ in range(30):
        family = [rng.sample(wires, rng.randint(1, 3)) for _ in range(rng.randint(0, 9))]
        subsets = (set(s) for n in range(9) for s in itertools.combinations(wires, n))
        best = next(s for s in subsets if all(s & set(each) for each in family))
        found = set(smallest_protection(wires, family))
        assert len(found) == len(best)
        assert all(found & set(each) for each in family)


def test_published_rules_are_only_counted_where_they_were_found():
    published = published_within("des", [f"L{i}" for i in range(3, 17)], 4)
    rows = comparison([{"wires": ["L3"]}], published)
    assert [row["positions"] for row in rows] == [13] * 5
    assert (rows[0]["found"], rows[0]["by_subset"], len(rows[0]["missed"])) == (1, 2, 10)


def test_search(workdir, capfd):
    wires, options = ["L3", "R4", "L5", "L6", "R1"], sidelock.RunOptions(progress=True)
    found = sidelock.enabling_sets("des", wires=wires, probes=0, options=options)
    assert sets(found.enabling) == {frozenset(["L3"]), frozenset(["R4", "L6"])}
    assert sets(found.untried) == {frozenset(["R4"]), frozenset(["L6"])}
    assert "L5" in found.aliases["R4"]
    # Each half of the pair falls alone, given more observations.
    assert (found.protect, found.exposed, found.exit_code) == (["L3", "R4", "L6"], [], 0)
    (added,) = (each for each in found.forced if each["method"] != "enabling set")
    assert (added["wires"], added["ending"]) == ([added["wire"]], "key")
    assert added["text"][1:] in found.report.read_text()
    assert re.search("Enabling: L3\n.*Enabling: R4 L6\n.*Adding", capfd.readouterr().err, re.S)


def test_a_set_that_times_out_is_undecided_and_the_answer_is_not_safe(workdir):
    wires = ["r4.start", "r7.start"]
    found = sidelock.enabling_sets("aes128", wires=wires, budget=0.2)
    assert wires in [entry["wires"] for entry in found.undecided]
    assert (found.enabling, found.status, found.exit_code) == ([], "undecided", 3)
    assert found.forced[0]["ending"] == "under_way"
    assert (found.protect, found.exposed) == (["r7.start"], ["r4.start"])


def test_a_search_that_is_cut_short_says_so(workdir):
    options = sidelock.RunOptions(timeout=1.5)
    found = sidelock.enabling_sets("des", observations=[4, 1024], options=options)
    assert found.scope["observations"] == 4 or not found.by_observations
    assert (found.complete, found.exit_code) == (False, 3)
    assert (found.protect, found.protection) == (None, "unfinished")
    assert "cut short" in found.report.read_text()
    assert "No advice" in found.report.read_text()


def test_a_users_own_cipher(workdir):
    wires = ["r10.state", "r12.state", "r20.state"]
    found = sidelock.enabling_sets(
        ROOT / "examples/present.py", wires=wires, keys=1, probes=0, budget=2
    )
    assert sets(found.enabling) == {frozenset(wires[:2])}


def test_too_many_sets_are_refused(workdir):
    with pytest.raises(sidelock.InputError, match="limit of 200,000 sets"):
        sidelock.enabling_sets("3des", max_size=6)


def test_experiments(workdir):
    done = sidelock.experiments(cases=2, keys=1, budget=0.6)
    assert [row["cases"] for row in done.rules] == [2] * 5
    assert [row["recovered"] for row in done.rules[:4]] == [2] * 4
    assert len(done.curves) == 12
    assert "data:image/svg+xml" in done.report.read_text()
