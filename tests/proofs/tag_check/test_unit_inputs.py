"""Every input of the idealised MAC unit is accounted for."""

from pathlib import Path

import pytest
from proofs.edited_example import FIX, ask

slow = pytest.mark.slow
RTL = "line_guard.v"
PINS = (
    RTL,
    "input             req,",
    "input req, input pin, input [31:0] share, input [7:0] piece,",
)


def wired(key: str = "key", logic: str = "", extra: str = "", secrets: str = "key") -> list:
    """The example with another key, and with the unit's `extra` port if that is given."""
    port = f".extra({extra}), " if extra else ""
    edits = [
        PINS,
        (RTL, ".key(key),", f"{port}.key({key}),"),
        (RTL, "  toy_mac mac (", f"{logic}\n toy_mac mac ("),
        ("proof.toml", '["key"]', str(secrets.split())),
    ]
    return edits + [(RTL, "input             start,", "input start, input extra,")] * bool(extra)


def held(when: str, value: str = "key") -> str:
    return f"reg [31:0] held; always @(posedge clk) if ({when}) held <= {value};"


LOADS_IN_PIECES = """reg [31:0] held; reg [2:0] pieces;
  always @(posedge clk)
    if (!rst_n) pieces <= 0;
    else if (pin && pieces != 4) {held, pieces} <= {held[23:0], piece, pieces + 3'd1};"""
WAITS_FOR_THE_KEY = (RTL, "        if (req) begin", "if (req && pieces == 4) begin")
HANDSHAKE = [
    (RTL, "input             start,", "input start, input load,"),
    (RTL, ".done(mac_done),", ".done(mac_done), .load(pin),"),
    ("proof.toml", 'start = "start"', 'start = "start"\nkey_valid = "load"'),
]
ASKS = "state == SIGN || state == SIGNING || state == VERIFY || state == VERIFYING"
NOT_SECRET = "the key `mac.key` does not always take all its bits from `key`"
UNACCOUNTED = "nothing accounts for the unit's input `mac.extra`"

UNSOUND = {
    "test pin": (wired("pin ? 32'b0 : key"), NOT_SECRET + "; it depends on `pin`"),
    "constant": (wired("32'h1234"), "no input in `secret_inputs`"),
    "undeclared": (wired(secrets=""), "reaches `mac.key`"),
    "partly constant": (wired("{key[31:8], 8'b0}"), "8 of its 32 bits are constant"),
    "repeated": (wired("{4{key[7:0]}}"), "24 of its 32 bits are constant or repeated"),
    "gated clock": ([PINS, (RTL, ".clk(clk)", ".clk(clk & pin)")], "`mac.clk` is a gated"),
    "other clock": ([PINS, (RTL, ".clk(clk)", ".clk(pin)")], "is the design's clock, `clk`"),
    "floating": ([(RTL, "input             start,", "input start, input extra,")], "not connected"),
}
UNSOUND_AND_SLOW = {
    "partly public": (wired("{key[31:8], rdata}"), NOT_SECRET),
    "masked": (wired("key & share"), NOT_SECRET),
    "strap": (wired("held[0] ? 0 : key", held("!rst_n", "pin")), NOT_SECRET),
    "used before its load": (wired("held", held("pin")), NOT_SECRET),
    "follows the address": (wired("key ^ ram_addr"), "can change once it is in use"),
    "rotates": (
        wired("held", held("!rst_n || fault || rvalid", "rst_n ? {held[0], held[31:1]} : key")),
        "can change once it is in use",
    ),
    "one of two": (wired("pin ? key : share", secrets="key share"), "can change"),
    "half loaded": (wired("held", LOADS_IN_PIECES, secrets="piece"), "does not always take"),
    "loaded as zero": ([*wired("share[0] ? 0 : key"), *HANDSHAKE], NOT_SECRET),
    "one piece repeated": (
        wired("held", held("!rst_n", "{4{piece}}"), secrets="piece"),
        "cannot take every value",
    ),
    "one bit of two shares": (
        wired("held", held("!rst_n", "{32{key[0] ^ share[0]}}"), secrets="key share"),
        "cannot take every value",
    ),
    "cleared in mid-request": (wired(extra="state == SIGNING && ram_gnt"), UNACCOUNTED),
    "loads zero while idle": (wired("gnt ? 0 : key", extra="!gnt"), UNACCOUNTED),
    "mode pin": (wired(extra="pin"), UNACCOUNTED),
    "mode strap": (wired(logic=held("!rst_n", "pin"), extra="held[0]"), UNACCOUNTED),
    "scan while idle": (wired(extra="pin && gnt"), UNACCOUNTED),
    "part of the message": (
        [("proof.toml", "message[13:8]", "message[11:8]")],
        "nothing accounts for the unit's input `mac.message`",
    ),
}
SOUND = {
    "as shipped": [],
    "tied off": wired("{key[15:0], key[31:16]}", extra="1'b0"),
    "reset": wired(extra="!rst_n"),
}
SOUND_AND_SLOW = {
    "enabled unless idle": wired(extra="!gnt"),
    "enabled for each request": wired(extra=ASKS),
    "cleared by the alarm": wired(extra="!rst_n || fault"),
    "direction": wired(extra="state == VERIFY"),
    "held from reset": wired("held", held("!rst_n")),
    "late reset": wired(logic=held("1", "rst_n"), extra="held[0]"),
    "scrambled": wired("key ^ (key << 3) ^ 32'h5a"),
    "two shares": wired("key ^ share", secrets="key share"),
    "in pieces": [*wired("held", LOADS_IN_PIECES, secrets="piece"), WAITS_FOR_THE_KEY],
    "shown only at its load": [*wired("pin ? key : 0"), *HANDSHAKE],
}


def cases(quick: dict, others: dict) -> list:
    marked = [pytest.param(case, id=name, marks=slow) for name, case in others.items()]
    return [pytest.param(case, id=name) for name, case in quick.items()] + marked


@pytest.mark.parametrize("case", cases(UNSOUND, UNSOUND_AND_SLOW))
def test_what_the_stand_in_would_hide_is_a_flaw(tmp_path: Path, case) -> None:
    edits, reason = case
    finding = ask(tmp_path, "soundness", "unit", FIX, *edits)
    assert finding.status == "flawed"
    assert reason in finding.reason


@pytest.mark.parametrize("edits", cases(SOUND, SOUND_AND_SLOW))
def test_a_sound_unit_needs_no_more_of_the_manifest(tmp_path: Path, edits) -> None:
    finding = ask(tmp_path, "soundness", "unit", FIX, *edits)
    assert (finding.status, finding.reason) == ("holds", "")
    assert finding.assumptions[0].startswith("The unit's key is `mac.key`, and comes from")
