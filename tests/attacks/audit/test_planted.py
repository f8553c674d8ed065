"""Leaks that are easy to miss, and harmless things that are easy to report."""

import json
from pathlib import Path

import pytest

from audit_support import Profiled, line_of
from sidelock.harness.records import to_json

SOURCE = Path(__file__).with_name("planted.c")
TARGET = {
    "setup": "planted_init(key)",
    "call": "planted_encrypt(in,out)",
    "cleanup": "planted_cleanup()",
}


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return Profiled(tmp_path_factory.mktemp("planted"), [SOURCE], "aes128", TARGET)


def test_reversed_rotated_inverted_bits_match(audit):
    found = audit.findings("residue", "setup")["scrambled"]
    assert (found["wires"], found["wire_bits"], found["match"]) == (["key"], 128, ["direct"])


def test_no_match_is_not_clean(audit):
    found = audit.findings("residue", "setup")["squared"]
    assert (found["wires"], found["depends_on"], found["unmatched_bits"]) == ([], "key", 8)


def test_copies_of_public_blocks_are_not_findings(audit):
    for observer in ("bus", "residue"):
        assert not {"last_output", "by_input", "out"} & audit.findings(observer).keys()


def test_an_address_that_depends_on_the_data_alone_says_so(audit):
    assert audit.findings("access")["spread"]["depends_on"] == "data"


def test_a_copy_is_blamed_on_the_caller_of_memcpy(audit):
    found = audit.findings("bus", "setup")["backup"]
    assert "memcpy" in found["stack"][0]["function"]
    assert found["line"] == line_of(SOURCE, "memcpy(backup")
    assert found["stack"][-1]["function"] == "planted_init"


def test_a_wipe_that_the_compiler_dropped_is_no_wipe(audit):
    assert audit.findings("residue", "setup")["padded"]["wire_bits"] == 128


def test_a_global_context_is_live_until_cleanup(audit):
    assert audit.channel("residue").live_context == [{"variable": "global_context", "bytes": 176}]
    assert "global_context" not in audit.findings("residue")
    assert "backup" in audit.findings("residue")
    assert audit.findings("residue", "cleanup")["global_context"]["wire_bits"] == 11 * 128


def test_a_rare_branch_is_found_by_every_observer(audit):
    branch = audit.findings("access", "cleanup")["(branch)"]
    assert (branch["line"], branch["depends_on"]) == (line_of(SOURCE, "& 0x7f"), "key")
    assert "rare" in audit.findings("bus", "cleanup")
    assert "rare" in audit.findings("residue", "cleanup")


def test_a_conditional_move_is_not_a_branch(audit):
    assert "(branch)" not in audit.findings("access", "setup")


def test_what_the_attacks_are_given_holds_no_key(audit):
    key = audit.all.key
    given = json.dumps(to_json([each.seen for each in audit.all.sightings]))
    assert key not in given
    assert str(int(key, 16)) not in given


@pytest.mark.slow
def test_fingerprints_survive_relinking_and_moved_lines(audit, tmp_path):
    moved = tmp_path / "planted.c"
    moved.write_text("\n\n/* moved */\n" + SOURCE.read_text())
    again = Profiled(tmp_path, [moved], "aes128", TARGET, cflags="-Wl,--image-base=0x8000000")

    def marks(of):
        return {f["fingerprint"]: f["line"] for c in of.all.sightings for f in c.findings}

    assert marks(again).keys() == marks(audit).keys()
    assert marks(again) != marks(audit)
    assert len(marks(audit)) == sum(len(c.findings) for c in audit.all.sightings)
