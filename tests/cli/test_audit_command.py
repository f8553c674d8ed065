"""`sidelock audit`, as a user runs it."""

import json
import random
import stat
from pathlib import Path

import pytest

from audit_support import DES, EXAMPLES, built
from sidelock.attacks.audit.unlabelled import Dumps, WholeWires, try_stretches
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.target import Target
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit.simulate import simulate
from support import sidelock_json

QUICK = ["--runs", 320, "--seed", 1, "--jobs", 1, "--budget", 3]
DES_OPTIONS = ["--cipher", "des", "--setup", DES["setup"], "--call", DES["call"], *QUICK]


def test_a_leak_fails_the_build_until_it_is_in_the_baseline(workdir):
    text = (EXAMPLES / "des_rotated.c").read_text()
    Path("my des.c").write_text(text.replace("0x3f];", "0x3f]; /* <script> */"))
    command = ["audit", "my des.c", *DES_OPTIONS, "--cflags", f"-I '{EXAMPLES}'", "--out", "run"]
    status, result = sidelock_json(*command, "--write-baseline", "known.json")
    access = result["observers"]["access"]
    assert (status, access["verdict"], result["basis"]) == (1, "recovered", "emulated")
    assert access["stages"]["setup"]["verdict"] == "nothing_observed"
    assert access["stages"]["call"]["enabling_set"] == {"variables": ["SBOXES"], "smallest": True}
    assert access["stages"]["call"]["protect"] == {"variables": ["SBOXES"], "smallest": True}
    page = Path(result["report"]).read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    sarif = Path(result["sarif"]).read_text()
    assert access["key"] not in sarif + Path("known.json").read_text()
    (alert,) = (r for r in json.loads(sarif)["runs"][0]["results"] if r["ruleId"] == "access")
    place = alert["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "my%20des.c"
    assert "SBOXES[box]" in text.split("\n")[place["region"]["startLine"] - 1]
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("run").iterdir()} == {0o600}
    status, result = sidelock_json(*command, "--baseline", "known.json")
    assert (status, result["verdict"]) == (0, "recovered")
    assert "<h1>Failed: key recovered" in page
    assert "<h1>Passed, with" in Path(result["report"]).read_text()
    assert not json.loads(Path(result["sarif"]).read_text())["runs"][0]["results"]


@pytest.mark.slow
def test_a_stripped_image_with_28_bits_left_is_bounded(workdir):
    Path("half.c").write_text(
        '#include "des_rotated.c"\nvolatile uint32_t half;\n'
        "void keep(const uint8_t *key) { half = gather(key, PC1, 28); }"
    )
    image = built(workdir, [workdir / "half.c"], Target(**DES, cleanup="keep(key)"))
    names = ("des_init", "des_crypt", "keep")
    init, crypt, keep = (hex(Image(image).address_of(name)) for name in names)
    elf = bytearray(image.read_bytes())
    elf[32:36], elf[48:52] = bytes(4), bytes(4)  # no section headers: no symbols and no DWARF
    image.write_bytes(elf)
    status, result = sidelock_json("audit", image, *DES_OPTIONS)
    assert (status, "stripped" in result["error"]["message"]) == (2, True)
    calls = [
        "--setup",
        f"{init}(ctx,key)",
        "--call",
        f"{crypt}(ctx,in,out,0)",
        "--cleanup",
        f"{keep}(key)",
    ]
    status, result = sidelock_json(
        "audit", image, "--cipher", "des", *calls, *QUICK, "--budget", 0.1
    )
    stage = result["observers"]["bus"]["stages"]["cleanup"]
    assert (status, stage["verdict"], stage["work_log2"], stage["key"]) == (1, "bounded", 28, None)
    assert result["observers"]["access"]["verdict"] == "recovered"
    assert result["observers"]["access"]["findings"][0]["line"] is None


def test_out_of_time_is_undecided(workdir):
    source = EXAMPLES / "des_rotated.c"
    status, result = sidelock_json(
        "audit", source, *DES_OPTIONS, "--timeout", 0.01, "--write-baseline", "b"
    )
    assert status == 3
    assert {observer["verdict"] for observer in result["observers"].values()} == {"undecided"}
    assert not Path("b").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--decrypt"], "right with no --decrypt"), (["--arch", "avr"], "unsupported architecture")],
)
def test_bad_input_exits_with_2(workdir, options, message):
    status, result = sidelock_json("audit", EXAMPLES / "des_rotated.c", *DES_OPTIONS, *options)
    assert (status, message in result["error"]["message"]) == (2, True)


def test_a_repeated_option_adds_to_the_first(workdir):
    command = ["audit", EXAMPLES / "des_rotated.c", *DES_OPTIONS]
    for option, first, second in (
        ("--fail-on", "resdue", "access"),
        ("--call", "lost(kye)", DES["call"]),
        ("--cflags", "'-I", "-g"),
    ):
        status, result = sidelock_json(*command, option, first, option, second)
        assert (status, option in json.dumps(result["error"])) == (2, True)


def test_sarif_does_not_replace_the_baseline(workdir):
    options = ["--write-baseline", "known.json", "--sarif", "./known.json"]
    status, result = sidelock_json("audit", EXAMPLES / "des_rotated.c", *DES_OPTIONS, *options)
    assert (status, "baseline too" in result["error"]["message"]) == (2, True)


def unlabelled(cipher, key, plaintext, wires):
    circuit = load_cipher(cipher)
    values = simulate(circuit, {"key": [key], "plaintext": [plaintext]}, [*wires, "ciphertext"])
    digits = len(circuit.wires["plaintext"]) // 4
    block = [
        "--plaintext",
        f"{plaintext:0{digits}x}",
        "--ciphertext",
        f"{values['ciphertext'][0]:0{digits}x}",
    ]
    return [values[name][0] for name in wires], block


@pytest.mark.slow
def test_a_dump_gives_the_key_only_if_it_holds_a_state(workdir):
    source = random.Random(0)
    key, noise = source.getrandbits(128), source.randbytes(1001)
    (state,), block = unlabelled("aes128", key, source.getrandbits(128), ["r10.start"])
    command = ["audit", "--cipher", "aes128", "--dump", "ram.bin", "--jobs", 1, *block]
    Path("ram.bin").write_bytes(noise + state.to_bytes(16) + noise)
    status, result = sidelock_json(*command)
    assert (status, result["key"], result["wires"]) == (1, f"{key:032x}", ["r10.start"])
    Path("ram.bin").write_bytes(noise + (state ^ 1).to_bytes(16) + noise)
    dumps = Dumps("aes128", ["ram.bin"], False, [[int(text, 16) for text in block[1::2]]])
    assert try_stretches(dumps, WholeWires([["r10.start"]], 1), 0).key is None
    Path("ram.bin").write_bytes(noise[:3])
    status, result = sidelock_json(*command)
    assert (status, result["verdict"], result["key"]) == (3, "undecided", None)


def test_shuffled_bus_words_of_rotated_des_give_the_key(workdir):
    source, key, options = random.Random(0), 0x133457799BBCDFF1, []
    for number in range(2):
        wires = [f"R{r}" for r in range(1, 17)]
        words, block = unlabelled("des", key, source.getrandbits(64), wires)
        words = [(w << 5 | w >> 27) & 0xFFFFFFFF for w in words] + [
            source.getrandbits(32) for _ in range(16)
        ]
        source.shuffle(words)
        Path(f"{number}.txt").write_text("\n".join(f"{word:08x}" for word in words))
        options += ["--words", f"{number}.txt", *block]
    status, result = sidelock_json("audit", "--cipher", "des", "--jobs", 1, *options)
    assert (status, result["key"]) == (1, f"{key:016x}")
