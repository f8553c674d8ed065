"""Every parser of ours, with valid samples. To fuzz another, add a row to PARSERS."""

import gzip
import json
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydantic
import pytest

import sidelock
from audit_support import AES, built
from capture_files import ETHERNET, ip, pcap, pcapng
from profiled_traces import attack, software
from scope_files import keysight, lecroy, tektronix
from sidelock.attacks.audit.faults.settings import parse_condition
from sidelock.attacks.audit.gate import Baseline
from sidelock.attacks.power.profiled import model
from sidelock.captures.board.settings import Settings
from sidelock.captures.firmware.cache_shape import parse_cache
from sidelock.captures.firmware.calls import (
    parse_buffer,
    parse_calls,
    parse_peripheral,
    parse_ram,
    parse_stub,
)
from sidelock.captures.firmware.debug import DebugInfo
from sidelock.captures.firmware.dumps import read_words
from sidelock.captures.firmware.extensions import SECTION
from sidelock.captures.firmware.image import Image, open_elf
from sidelock.captures.firmware.segments import read_hex
from sidelock.captures.firmware.target import Calls, Target
from sidelock.captures.leaks.options import FaultReading, Glitching, Simulation
from sidelock.captures.leaks.read import read_leaks
from sidelock.captures.leaks.write import write_leaks
from sidelock.captures.traces.convert import convert_traces
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.write import write_traces
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.netlist.drive import CoreDriver
from sidelock.cnf_gen.netlist.manifest import read_core
from sidelock.cnf_gen.netlist.primitives import without_primitives
from sidelock.cnf_gen.netlist.structure import read_structure
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.costs.ipsec.traffic import captured
from sidelock.costs.parameters import default_text, read_parameters
from sidelock.costs.processor.trace_files import read_accesses
from sidelock.costs.transfers import read_transfers
from sidelock.harness.errors import InputError
from sidelock.harness.hdl import Reading
from sidelock.harness.sources import Sources
from sidelock.project.file import read_checks
from sidelock.proofs.masking.verdict import Examiner
from sidelock.proofs.tag_check.expressions import names_in
from sidelock.proofs.targets import load
from support import ROOT


class Parser(NamedTuple):
    read: Callable[[Path], object]
    samples: Callable[[], list[str]]
    """Writes valid files in the current folder, and names those to damage."""
    is_file: bool = True
    """Whether a refusal must name a file."""
    is_slow: bool = False


def files(*contents, name):
    def write():
        paths = [Path(f"{at}", name) for at in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.parent.mkdir()
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return paths

    return write


def copies(*folders, name):
    def write():
        return [shutil.copytree(ROOT / each, Path(each).name) + f"/{name}" for each in folders]

    return write


def option(parse, *texts):
    def read(path):
        return parse(path.read_bytes().decode(errors="surrogateescape"))

    return Parser(read, files(*texts, name="option"), is_file=False)


_PAIR = "0123456789abcdef,85e813540f0ab405"
_LEAK_CSV = f"""Bench 3
n,plaintext,ciphertext,L3,Sout2[0:2],note
1,{_PAIR},ef4a6544|0badf00d,hw:3:?~1,"first, try"
2,{_PAIR},ef??6544/ffff00ff~0.01:5%,-,
"""
_FAULT_LIST = """Glitches of bench 3

0123456789abcdef 85E813540F0AB405
0123456789abcdef 85e813540f0ab404 # offset 12
85 e8 13 54 0f 0a b4 15
"""
_LEAK_JSON = json.dumps(
    {
        **{"format_version": 1, "cipher": "des", "mode": "cbc", "iv": "00112233445566??"},
        "observations": [
            {"plaintext": "0123456789abcdef", "L3": {"one_of": ["ef4a6544", "0badf00d"]}},
            {"R3": {"hw": [7, 3, None, 2], "tolerance": 1}, "ciphertext": "85e813540f0ab405"},
            {"key[0]": {"value": "ef", "mask": "f0", "flip": [0.001, 0.5]}},
        ],
    },
    indent=1,
)

_RANDOM = np.random.default_rng(0)
_SET = {
    "traces": _RANDOM.integers(-900, 900, (4, 5), np.int16),
    "plaintext": _RANDOM.integers(0, 256, (4, 8), np.uint8),
    "group": np.array([0, 1, 1, 0], np.uint8),
}
_CODES = _SET["traces"]
_TRACE_CSV = "Run 14\nid,plaintext,group,s0,s1,s2\n" + "".join(
    f"{at},{text.tobytes().hex()},{at % 2},0.5,-1e-3,{7 * at}\n"
    for at, text in enumerate(_SET["plaintext"])
)


def _leak_arrays():
    write_leaks(Simulation("des", "leaks.npz", wires="L3"), 0)
    return ["leaks.npz"]


def _fault_files():
    names = ["faults.json", "faults.csv", "faults.npz"]
    for name in names:
        glitching = Glitching(faults="R15", useless=1, hint="csv" not in name)
        write_leaks(Simulation("des", name, observations=2), 0, glitching)
    return names


def _read_traces(path, **options):
    source = Source(str(path), **options)
    source.files()
    for _ in open_traces(source).chunks():
        pass


def _written(name):
    def write():
        write_traces(Path(name), [_SET], {"cipher": "des"})
        return [name]

    return write


def _numpy_files():
    np.save("traces.npy", _SET["traces"])
    np.save("textin.npy", _SET["plaintext"])
    return ["traces.npy", "textin.npy"]


def _text_lists():
    _numpy_files()
    np.savetxt("decimal.csv", _SET["plaintext"], "%d", ",")
    np.savetxt("bytes.txt", _SET["plaintext"], "%02x")
    np.savetxt("hex.txt", _SET["plaintext"], "%02x", "")
    return ["decimal.csv", "bytes.txt", "hex.txt"]


def _chipwhisperer():
    (data := Path("p_data/traces")).mkdir(parents=True)
    for name in _numpy_files():
        Path(name).rename(data / f"a{name}")
    (data / "a.cfg").write_text("[Trace Config]\nnumTraces = 3\nprefix = a\n")
    Path("p.cwp").write_text("[Traces]\ntracefile0 = p_data\\traces\\a.cfg\nenabled0 = True\n")
    return ["p.cwp", data / "a.cfg"]


def _exported_project():
    _chipwhisperer()
    with zipfile.ZipFile("p.zip", "w") as archive:
        for file in (Path("p.cwp"), *Path("p_data").rglob("*.*")):
            archive.write(file)
    return ["p.zip"]


def _set_with_more():
    more = {"masks": _SET["plaintext"][::-1], "key": np.arange(8), "note": ["a", "bc", "", "d"]}
    np.savez("more.npz", **_SET | more, metadata='{"cipher": "des", "bench": {"key": "0a1b"}}')
    convert_traces(Source("more.npz"), Path("more.trs"), None, keep_key=True)
    return ["more.npz", "more.trs"]


def _convert(path):
    for name in ("out.npz", "out.trs"):
        convert_traces(Source(path), Path(name), None, keep_key=False)
        Path(name).unlink()


def _firmware():
    return [built(".", ["aes_bytewise.c"], Target(**AES), opt="Os")]


def _read_firmware(path):
    debug = DebugInfo(image := Image(path))
    for symbol in image.symbols[:20]:
        debug.frames(symbol.address + 8)
        debug.function(symbol.address)


def _instruction_list():
    """The header of the section that lists custom instructions, and then its content."""
    source, calls = ROOT / "examples/ipsec/checksum.c", Calls(call="checksum_add()")
    elf = Image(built(".", [source], calls, arch="rv32", cflags="-DCUSTOM_CHECKSUM")).elf
    section = elf.get_section_by_name(SECTION)
    header = elf.structs.Elf_Shdr.build(section.header)
    Path("list.bin").write_bytes(header + section.data())
    return ["list.bin"]


def _read_with_list(path):
    elf, content = open_elf(Path("image.elf")), bytearray(Path("image.elf").read_bytes())
    size, damaged = elf["e_shentsize"], path.read_bytes()
    header = elf["e_shoff"] + size * elf.get_section_index(SECTION)
    start = elf.get_section_by_name(SECTION)["sh_offset"]
    for at, piece in ((header, damaged[:size]), (start, damaged[size:])):
        content[at : at + len(piece)] = piece
    Path("damaged.elf").write_bytes(content)
    Image(Path("damaged.elf"))


def _drive_core(path):
    """Always the toy's netlist, since Yosys takes a second."""
    manifest, _ = read_core(path)
    netlist = synthesise(Sources([ROOT / "tests/cnf_gen/netlist/toy.v"]), "toy", {"ROUNDS": 3})
    try:
        CoreDriver(manifest, netlist).encrypt()
    except InputError as error:
        raise error.at(path) from None


def _read_masking(path):
    """Always the example's netlist, for the same reason."""
    manifest, _ = read_core(path)
    structure = read_structure(*read_core(ROOT / "examples/masking/dom_and.toml"))
    try:
        Examiner(manifest, structure, 1, "transition")
    except InputError as error:
        raise error.at(path) from None


_STEPPED_GADGET = """
sources = ["../dom_and/dom_and.v"]
top = "dom_and"
held_random = ["z"]
public = ["b1"]
warm_up = 2
shares = { a = ["a0", "a1[0]"] }
outputs = { c = ["c0", "c1"] }
inputs = { b0 = 0 }
step = [{ inputs = { b0 = "plaintext[0]" }, cycles = 2 }, { inputs = { a0 = 1 }, until = "!b0" }]
"""
_CELL_MODELS = """primitive store (q, d, c, clear_n); output q; reg q; input d, c, clear_n;
  table 0 r ? : ? : 0; 1 (01) 1 : ? : 1; * ? 1 : ? : -; ? ? 0 : ? : 0; endtable // clears
endprimitive
module DFF (output Q, input D, CK, RN); /* rising */ store #(1) (Q, late, CK, RN);
  specify $setuphold(posedge CK &&& RN, negedge D, 0.1, 0.1, , , , , late); endspecify
endmodule
"""


def _masking_manifests():
    shutil.copytree(ROOT / "examples/masking", "dom_and")
    return ["dom_and/dom_and.toml", *files(_STEPPED_GADGET, name="stepped.toml")()]


def _check_settings(text):
    try:
        settings = pydantic.TypeAdapter(Settings).validate_json(text)
    except pydantic.ValidationError:
        return  # the command line would not have let it through
    settings.checked()


def _run_records():
    def into(folder):
        return sidelock.RunOptions(out=folder, jobs=1, seed=1)

    sidelock.recover(ROOT / "examples/des-leaks.json", options=into("recover"))
    sidelock.forge("toeplitz", depth=2, options=into("forge"))
    sidelock.leak("des", "leaks.csv", wires=["L3"], options=into("leak"))
    sidelock.enabling_sets("des", wires=["L3"], max_size=1, options=into("enabling-sets"))
    sidelock.tvla(_written("set.npz")()[0], options=into("tvla"))
    return sorted(Path().glob("*/run.json"))


def _report(path):
    sidelock.report([path, path])
    shutil.rmtree("sidelock-runs")


_LACKEY = "==7== Lackey\nI  04001000,3\n L 1ffefff8,8\n S 04222cac,4\n M 04222cac,4\n"
_BASELINE = """{"format": "sidelock-audit-baseline", "format_version": 1, "findings": [
 {"fingerprint": "5a", "depends_on": "key", "wires": ["L3"], "extent": {"wire_bits": 32}}]}"""


def _zarr_store():
    import zarr

    store = zarr.create_group("set.zarr", attributes={"len": 3})
    for name, rows in _SET.items():
        store.create_array(name, data=rows)
    return sorted(path for path in Path("set.zarr").rglob("*") if path.is_file())


def _saved_profile():
    attack(Path(), software(4, 1), software(200, 0), save="m.json")
    return ["m.json"]


_ASSERTIONS = """module top #(N = 2) (input logic clk, rst_n, a, b, output logic y);
  default clocking @(posedge clk); endclocking
  default disable iff (!rst_n);
  property soon(x, n = 1); x |-> ##[1:n] y; endproperty
  always_comb unique if (a) y = 0; else if (b) y = 1; else case (N) // synopsys full_case
    2: y = a;
  endcase
  answered : assert property (soon(b, N));
  cover property ($rose(a) ##2 $past(b, 2));
endmodule
"""


def _lower(path):
    pytest.importorskip("pyslang")
    from sidelock.harness.hdl.lowering import Lowered
    from sidelock.harness.hdl.words import Parsed

    sources = Sources([path])
    reading = Reading(sources.units, "top", {}, formal=True, free_cases=True)
    try:
        Lowered(Parsed(path.parent, reading, sources.texts), reading)
    except InputError as error:
        raise error.at(path) from None


PARSERS = {
    "leak-json": Parser(read_leaks, files(_LEAK_JSON, name="leaks.json")),
    "leak-csv": Parser(
        lambda path: read_leaks(path, "des", "ctr", "0" * 16),
        files(_LEAK_CSV, _LEAK_CSV.replace(",", ";"), name="leaks.csv"),
    ),
    "leak-npz": Parser(read_leaks, _leak_arrays),
    "leak-faulty": Parser(lambda path: read_leaks(path, "des"), _fault_files),
    "fault-list": Parser(
        lambda path: read_leaks(path, "des", faults=FaultReading(faults=True)),
        files(_FAULT_LIST, _FAULT_LIST.replace("0123456789abcdef ", ""), name="tracefile"),
    ),
    "trace-csv": Parser(
        _read_traces, files(_TRACE_CSV, "0,5;1,25;3\n2;-7,5;8\n", "7 2 3\n4 5 6\n", name="set.csv")
    ),
    "trace-folder": Parser(
        lambda path: (shutil.copy(path, path.with_stem("2")), _read_traces(path.parent)),
        files("Model,Scope 9\nTime,Volt\n0,0.5\n1e-9,0.25\n2e-9,-1\n", name="1.csv"),
    ),
    "text-list": Parser(lambda path: _read_traces("traces.npy", plaintexts=str(path)), _text_lists),
    "trace-npy": Parser(lambda _: _read_traces("traces.npy"), _numpy_files),
    "trace-npz": Parser(_read_traces, _written("set.npz")),
    "trs": Parser(_read_traces, _written("set.trs")),
    "lecroy": Parser(_read_traces, files(lecroy(_CODES), lecroy(_CODES[:1], ">"), name="a.trc")),
    "tektronix": Parser(
        _read_traces,
        files(tektronix(_CODES), tektronix(_CODES, ">", version=1), name="a.wfm"),
    ),
    "keysight": Parser(
        _read_traces, files(keysight({"1": _CODES}), keysight({"1": _CODES}, b"03"), name="a.bin")
    ),
    "scope-folder": Parser(
        lambda path: (
            path.with_stem("C1--1").write_bytes(lecroy(_CODES)),
            _read_traces(path.parent),
        ),
        files(lecroy(_CODES), name="C1--0.trc"),
    ),
    "chipwhisperer": Parser(lambda _: _read_traces("p.cwp"), _chipwhisperer),
    "chipwhisperer-zip": Parser(_read_traces, _exported_project),
    "zarr": Parser(lambda _: _read_traces("set.zarr"), _zarr_store, is_slow=True),
    "saved-profile": Parser(model.load, _saved_profile, is_slow=True),
    "convert": Parser(_convert, _set_with_more, is_slow=True),
    "bus-words": Parser(
        read_words, files("Bus\n0x20000000 <s>:\t0xa1b2c3\t0xdeadbeef # gdb\n", name="words.txt")
    ),
    "elf": Parser(_read_firmware, _firmware, is_slow=True),
    "instruction-list": Parser(_read_with_list, _instruction_list, is_slow=True),
    "verilog": Parser(
        lambda path: Sources([path]), copies("examples/line_guard", name="line_guard.v")
    ),
    "netlist-manifest": Parser(
        _drive_core, copies("tests/cnf_gen/netlist", name="toy.toml"), is_slow=True
    ),
    "masking-manifest": Parser(_read_masking, _masking_manifests, is_slow=True),
    "cell-models": Parser(
        lambda path: without_primitives(Sources([path]).texts), files(_CELL_MODELS, name="cells.v")
    ),
    "proof-manifest": Parser(load, copies("examples/line_guard", name="proof.toml")),
    "flow-manifest": Parser(load, copies("tests/proofs/flow/listed", name="flow.toml")),
    "file-list": Parser(
        lambda path: load(path.with_name("flow.toml")),
        copies("tests/proofs/flow/listed", name="core.f"),
    ),
    "assertions": Parser(_lower, files(_ASSERTIONS, name="top.sv")),
    "project": Parser(read_checks, lambda: [shutil.copy(ROOT / "sidelock.toml", ".")]),
    "cost-parameters": Parser(read_parameters, files(default_text(), name="cost.toml")),
    "address-trace": Parser(
        lambda path: list(read_accesses(path)),
        files(_LACKEY, "Title\n2 4000\n0 7ffc\n1 7ff8 x\n", "r 0x10 4\nw 20 8\n", name="a.txt"),
    ),
    "address-trace-gzip": Parser(
        lambda path: list(read_accesses(path)), files(gzip.compress(_LACKEY.encode()), name="a.gz")
    ),
    "transfers": Parser(read_transfers, files("cycle,from,to\n10,0,1\n0x20,3,1\n", name="a.csv")),
    "packet-capture": Parser(
        lambda path: captured(path, 2, 0),
        files(
            pcap([ETHERNET + b"\x81\0\0\1\x08\0" + ip(size) for size in (20, 60, 33)]),
            gzip.compress(pcap([ip(40)] * 3, 101, ">")),
            pcapng([(1, ip(40)), (None, bytes(14) + b"\x08\0" + ip(21))], (113, 101)),
            name="a.pcap",
        ),
    ),
    "audit-baseline": Parser(Baseline, files(_BASELINE, name="baseline.json")),
    "run-record": Parser(_report, _run_records, is_slow=True),
    "calls": option(lambda text: parse_calls(text, "--call"), "init(ctx,&k+4,0x80u); f(in,out)"),
    "stub": option(parse_stub, "rng(_,out,len)=random", "clock=7"),
    "condition": option(lambda text: parse_condition(text, "--success"), "&open!=0x55", "boot()"),
    "ram": option(lambda text: parse_ram([text]), "0x40021000:4k"),
    "buffer": option(lambda text: parse_buffer(text, "--secret"), "key:32", "msg:4k"),
    "peripheral": option(parse_peripheral, "0x50060808=random", "0x40021000:1k=0x1"),
    "intel-hex": Parser(
        read_hex, files(":020000040800F2\n:040000000120704724\n:00000001FF\n", name="a.hex")
    ),
    "cache": option(parse_cache, "4k,2way,32"),
    "wire-name": option(lambda text: load_cipher("des").find(text), "Sin3[0:4]", "L3 [ -1 ]"),
    "expression": option(names_in, "valid && (a.b[7:0] != {4'hf, x}) ? $clog2(N) : '0"),
    "bench-settings": option(
        _check_settings,
        '{"board": "sim", "traces": 9, "core": "aes", "noise": 1, "faults": {"crc": 0.5}}',
        '{"board": "lite", "traces": 9, "target": "cw305", "clock": 7e6, "samples": 99}',
        '{"board": "husky", "traces": 9, "target": "ice40", "segments": 50, "multiplier": 2}',
        '{"board": "pro", "traces": 9, "bitstream": "35t", "presamples": 20}',
    ),
}
