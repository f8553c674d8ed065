import csv
import json

import pytest

from sidelock import InputError
from sidelock.api.marks import simulated_leaks
from sidelock.captures.leaks.options import Simulation
from sidelock.captures.leaks.read import read_leaks
from sidelock.captures.leaks.write import write_leaks
from sidelock.cnf_gen.evidence import Bits, OneOf

P, C, L3 = "0123456789abcdef", "85e813540f0ab405", "ef4a6544"
CLEAN = {
    "plaintext": Bits(int(P, 16), 2**64 - 1),
    "ciphertext": Bits(int(C, 16), 2**64 - 1),
    "L3": Bits(int(L3, 16), 2**32 - 1),
}
CSV = f"plaintext,ciphertext,L3\n{P},{C},{L3}\n"
JSON = json.dumps({"cipher": "des", "observations": [{"plaintext": P, "ciphertext": C, "L3": L3}]})


def read(tmp_path, name, content, **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    options.setdefault("cipher", "des" if name.endswith(".csv") else None)
    return [o.wires for o in read_leaks(path, **options).evidence.observations]


def one(fields):
    return f'{{"cipher": "des", "observations": [{{"L3": "{L3}"}}, {{{fields}}}]}}'


@pytest.mark.parametrize(("name", "text"), [("a.csv", CSV), ("a.json", JSON)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.upper(),
        lambda text: text.replace(L3, "0x" + L3),
        lambda text: text.replace(L3, "ef 4a 65 44"),
        lambda text: text.replace(L3, "0xEF 0x4A 0x65 0x44"),
        lambda text: text.replace(L3, "ef:4a:65:44"),
        lambda text: "Bench 3: L3 of the key under test\n\n" + text,
        lambda text: f"Mesures été\n{text}".encode("cp1252"),
        lambda text: "\n\n" + text.replace("\n", "\n\n"),
    ],
)
def test_saved_forms_read_like_the_clean_file(tmp_path, name, text, save):
    assert read(tmp_path, name, save(text)) == [CLEAN]


@pytest.mark.parametrize(
    "text",
    [
        *(CSV.replace(",", separator) for separator in (";", "\t", "|", "   ", " , ")),
        "sep=;\n" + CSV.replace(",", ";"),
        "Title,,\n,,\n" + CSV + ",,\n",
        CSV.replace("\n", ",\n"),
        CSV.replace(L3, f'="{L3}"'),
        CSV.replace(L3, f"'{L3}"),
        f",plaintext,ciphertext,L3,R9,note\n0,{P},{C},{L3},NA,first try\n",
        "[bench 3] DES capture\n" + CSV,
        f"# a comment\n{CSV}# another\n",
    ],
)
def test_csv_dialects(tmp_path, text):
    assert read(tmp_path, "a.csv", text) == [CLEAN]


@pytest.mark.parametrize(
    ("as_json", "as_csv", "value"),
    [
        ('"ef??65?4"', "ef??65?4", Bits(0xEF006504, 0xFF00FF0F)),
        (
            '{"value": "ef4a1234", "mask": "ffff0000"}',
            "ef4a1234/ffff0000",
            Bits(0xEF4A0000, 0xFFFF0000),
        ),
        (
            '{"one_of": ["ef4a6544", "0badf00d"]}',
            "ef4a6544|0badf00d",
            OneOf((0xEF4A6544, 0xBADF00D), 2**32 - 1),
        ),
        ('"1234e567"', "1234e567", Bits(0x1234E567, 2**32 - 1)),
    ],
)
def test_kinds_of_value(tmp_path, as_json, as_csv, value):
    assert read(tmp_path, "a.json", one(f'"L3": {as_json}'))[1] == {"L3": value}
    assert read(tmp_path, "a.csv", f"L3\n{as_csv}\n") == [{"L3": value}]


def test_des_parity_bits_are_ignored(tmp_path):
    assert read(tmp_path, "a.json", one('"key[0]": "ff"'))[1] == {"key[0]": Bits(0xFE, 0xFE)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", one('"Sotu3": "00000000"'), r"observation 2, field 'Sotu3'.*Did you mean Sout3"),
        ("a.json", one('"L3": "ef4a65"'), r"observation 2, field 'L3'.*6 hex digits, where 8"),
        ("a.json", one('"L3": "ef4a654g"'), r"observation 2, field 'L3'.*not hex"),
        ("a.json", one('"L3": 12345678'), r"observation 2, field 'L3'.*number"),
        ("a.json", one(f'"L3": "{L3}", "L3": "{L3}"'), r"observation 2, field 'L3'.*twice"),
        ("a.json", one(f'"L3": "{L3}", "l3": "{L3}"'), r"observation 2, field 'l3'.*twice"),
        ("a.json", one('"L3": {"one_of": []}'), "observation 2.*one_of needs"),
        ("a.json", one(f'"L3": {{"value": "{L3}", "maks": "{L3}"}}'), "Did you mean mask"),
        ("a.json", JSON.encode("utf-16-le"), "UTF-16 with a byte-order mark"),
        ("a.json", JSON[:-9], "line 1.*truncated"),
        ("a.json", " \n", "empty"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", b"\x80\x04\x95\x00\x00\x00", "not a text file"),
        ("a.json", JSON.replace("{", '{"cipher": "des", ', 1), "'cipher' is given twice"),
        ("a.json", JSON.replace("{", '{"mdoe": "cbc", ', 1), "Did you mean mode"),
        ("a.json", JSON.replace("{", '{"mode": "cbc", ', 1), "needs an iv"),
        ("a.json", JSON.replace("{", '{"format_version": 2, ', 1), "Upgrade"),
        ("a.json", JSON.replace('"des"', '"aes"'), "unknown cipher 'aes'"),
        ("a.json", JSON.replace("des", "a" * 300 + ".toml"), "name too long"),
        ("a.json", JSON.replace('"des"', '"theirs.py"'), "only you can choose to run"),
        (
            "a.csv",
            CSV.replace(L3, "1.23457E+11"),
            r"observation 1 \(line 2\), field 'L3'.*spreadsheet",
        ),
        ("a.csv", CSV.replace(L3, "123456"), "leading zeros"),
        ("a.csv", CSV.replace(L3, "239 7 10 68"), "uneven groups"),
        ("a.csv", f"L3,note\n{L3}~0,05,\n", "line 2.*look like one value"),
        ("a.json", JSON.replace("{", '{"Format_Version": 2, ', 1), "newer sidelock"),
        ("a.json", one(f'"L3[{" " * 900}x": "00"'), "no wire"),
        ("a.csv", CSV.replace("L3", "L33"), r"line 1 \(the header\).*no wire 'L33'"),
        ("a.csv", CSV.replace("ciphertext", "L3"), "observation 1"),
        ("a.csv", CSV + f"#VALUE!,{C},{L3}", "observation 2.*not hex"),
        ("a.csv", "ef 4a 65 44\nL3\nef 4a 65 44", "line 1: has values above the header"),
        ("a.csv", CSV + P, "line 3.*truncated"),
        ("a.csv", CSV + f"{P},{C},{L3},{L3}", "line 3.*column 4"),
        ("a.csv", CSV.split("\n")[1], "no header"),
        ("a.csv", CSV.split("\n")[0], "no observation"),
    ],
)
def test_bad_input_is_located(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, name, content)
    assert caught.value.file.endswith((name, ".toml"))


def test_joined_files_lose_no_row(tmp_path):
    assert len(read(tmp_path, "a.csv", "L3\nef 4a 65 44\n" * 2)) == 2


def test_a_row_of_empty_cells_in_a_message_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match="line 3: is a row of empty cells"):
        read(tmp_path, "a.csv", f"{CSV},,\n{P},{C},{L3}\n", mode="ctr", iv=P)


def test_an_option_may_not_contradict_the_file(tmp_path):
    with pytest.raises(InputError, match="`cipher` says 3des"):
        read(tmp_path, "a.json", JSON, cipher="3des")


def test_a_stray_quote_swallows_no_observation(tmp_path):
    assert len(read(tmp_path, "a.csv", f'L3,note\n{L3},"two\nlines"\n{L3},\n')) == 2
    with pytest.raises(InputError, match="line 3: ends a cell that has run over"):
        read(tmp_path, "a.csv", f'L3,note\n{L3},"5 V\n{L3},\n')


def test_reading_leaves_the_csv_module_usable(tmp_path):
    read(tmp_path, "a.csv", CSV)
    assert next(csv.reader(["x" * 1000])) == ["x" * 1000]


def test_a_copy_of_a_simulation_is_the_users_once_it_is_edited(tmp_path):
    made, copy = tmp_path / "made.json", tmp_path / "copy.json"
    write_leaks(Simulation("des", made, wires=["L3"], observations=2), seed=1)
    copy.write_text(text := made.read_text(), newline="\r\n")
    assert simulated_leaks(copy)
    copy.write_text(text.replace(json.loads(text)["observations"][0]["L3"], "0badf00d"))
    assert not simulated_leaks(copy)
