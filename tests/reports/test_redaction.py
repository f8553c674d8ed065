import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelock.reports.redaction import without_keys

SPELLINGS = [
    bytes.hex,
    lambda key: "0x" + key.hex().upper(),
    lambda key: key.hex(" "),
    lambda key: key.hex(":"),
    lambda key: key.hex("_", 4),
    lambda key: ", ".join(f"{byte:#04x}" for byte in key),
    lambda key: "".join(f"\\x{byte:02x}" for byte in key),
    lambda key: f"{8 * len(key)}'h{key.hex()}",
    lambda key: f"{key.hex()[:5]}O{key.hex()[6:]}",
]


@given(st.binary(min_size=8, max_size=32), st.sampled_from(SPELLINGS))
def test_a_key_goes_however_it_is_spelt(key, spell):
    if spell is SPELLINGS[-1]:
        key = b"\x1a" + key
    assert without_keys(f"line 3: '{spell(key)}' is wrong") == "line 3: '(withheld)' is wrong"


@pytest.mark.parametrize(
    "text",
    [
        "28 of 30 segments (280,000 traces) were left out",
        "protect L3, R5, L7, R7, L9, R9, L11, R11, L13, L15",
        "an unmapped read at 0x40021000",
        "sidelock-runs/20300101-120000-check/report.html",
        "a bad face added a decade",
    ],
)
def test_other_text_stays(text):
    assert without_keys(text) == text


KEY = bytes.fromhex("9e44c107d2b85a63f01b7c8de5a93026")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (KEY.hex("."), "(withheld)"),
        (KEY.hex(";"), "(withheld)"),
        (KEY.hex("|", 4).replace("|", " | "), "(withheld)"),
        (KEY.hex(",", 4).replace(",", ",\n    "), "(withheld)"),
        (str([hex(byte) for byte in KEY]), "['(withheld)']"),
        (str([byte - 256 * (byte > 127) for byte in KEY]), "[-(withheld)]"),
        (str(KEY), "(withheld)"),
        (base64.b64encode(KEY).decode(), "(withheld)"),
        (f"run1_unit2_try3_with_{KEY[:8].hex()}.npz", "run1_unit2_try3_with_(withheld).npz"),
        (f"ourtestingkey{KEY[:8].hex()}", "ourtestingkey(withheld)"),
    ],
)
def test_a_key_goes_from_lists_names_and_encodings(text, left):
    assert without_keys(text) == left
