import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelock import InputError
from sidelock.costs.parameters import read_parameters
from sidelock.costs.processor import trace_files
from sidelock.costs.processor.accesses import FETCH, READ, WRITE
from sidelock.costs.transfers import read_transfers

DINERO = "2 400\n0 7ffc\n1 ffffffffffffff00\n"
ROWS = [(FETCH, 0x400, 4), (READ, 0x7FFC, 4), (WRITE, 0xFFFFFFFFFFFFFF00, 4)]


def saved(folder, content, name="input"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def rows_of(path):
    chunks = trace_files.read_accesses(path)
    return [row for c in chunks for row in zip(*(a.tolist() for a in c[:3]), strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        DINERO,
        DINERO.rstrip(),
        DINERO.encode("utf-8-sig"),
        DINERO.encode("utf-16"),
        DINERO.replace("\n", "\r"),
        DINERO.replace(" ", ";0X").replace("\n", "\r\n;\r\n").upper(),
        gzip.compress(DINERO.encode()),
        "My trace of the boot\nkind,address\n\n# note\n" + DINERO,
        "2 401 a comment\n3 7fff\n1 ffffffffffffff00\n",
        "i 400 4\nr 0x7ffc 4 a comment\nW ffffffffffffff00 0x4\n",
        "==7== Lackey\nSB 400\nI  00000400,4\n L 7ffc,4\n S ffffffffffffff00,4\n==7== \n",
    ],
    ids=lambda content: "",
)
def test_a_trace_reads_alike_however_it_is_saved(tmp_path, content):
    assert rows_of(saved(tmp_path, content)) == ROWS


def test_sizes_are_decimal_for_lackey_and_hex_for_dinero(tmp_path):
    assert rows_of(saved(tmp_path, " M 20,16\n")) == [(READ, 0x20, 16), (WRITE, 0x20, 16)]
    assert rows_of(saved(tmp_path, "m 20 16\n")) == [(READ, 0x20, 0x16)]


@pytest.mark.parametrize("chunk", [23, 24, 25, 26])
def test_lines_are_counted_across_chunks(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(trace_files, "CHUNK_BYTES", chunk)
    text = DINERO.replace("\n", "\r\n") * 20
    assert rows_of(saved(tmp_path, text)) == ROWS * 20
    with pytest.raises(InputError, match="line 61: '0 zz'"):
        rows_of(saved(tmp_path, text + "0 zz"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no record"),
        ("hello\n", "line 1: has no record"),
        ("zz 1234\n2 400\n", "line 1: 'zz 1234' is no record"),
        ("2 400\n9 400\n", "line 2: .* kind of access"),
        ("2 400\nI  400,4\n", "line 2: .* began as Dinero"),
        ("2 400\n2\n", "line 2: .* address"),
        ("2 1ffffffffffffffff\n", "line 1: .* address"),
        ("2 -400\n", "line 1: .* address"),
        ("2 4.0E+02\n", "line 1: .* address"),
        ("2 400\n4 0\n", "line 2: .* not modelled"),
        ("I  400,4\n L 400,0\n", "line 2: .* size"),
        ("I  400,4\n L 400", "line 2: .* size"),
        ("I  400,4 hello\n", "line 1: .* more after"),
        (gzip.compress(DINERO.encode())[:-9], "cannot be read"),
        ("x" * (3 << 20), "over 1 MiB"),
    ],
    ids=lambda value: "",
)
def test_a_malformed_trace_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=f"input: .*{message}"):
        rows_of(saved(tmp_path, content))


@given(st.text("012IMrx,f \n\r#=SB\0é", max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        rows = rows_of(saved(tmp_path_factory.getbasetemp(), text))
    except InputError:
        return
    assert 0 < len(rows) <= 2 * len(text.splitlines())


@pytest.mark.parametrize(
    "content",
    [
        "0 0 1\n90 1 0\n",
        "\ufeffA run of FFT\r\ncycle;sender;receiver\r\n\r\n10;0;1\r\n0x64;1;0 # late\r\n",
        "Receiver,Time,Note,From\n2,0,a,1\n1,90,b,2\n",
    ],
)
def test_transfers_read_alike(tmp_path, content):
    assert read_transfers(saved(tmp_path, content)).tolist() == [[0, 0, 1], [90, 1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 0 1\n5 1\n", "line 2: has 2 fields"),
        ("-5 0 1\n", "line 1: the cycle '-5'"),
        ("0 0 1\n1,000 0 1\n", "line 2: has 4 fields"),
        ("time,from,to\n#DIV/0!,0,1\n", "line 2: the cycle"),
        ("0 1 1\n", "line 1: the sender is the receiver"),
        ("0 0 64\n", "line 1: processors are numbered"),
        ("a,b,c\n0,0,1\n", "line 2: follows a header"),
        ("cycle,sender,receiver\n", "no transfers"),
    ],
)
def test_malformed_transfers_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_transfers(saved(tmp_path, content))


def test_parameters_change_only_what_they_name(tmp_path):
    text = "[protection]\naes_cycles = 20\n[session.ciphers]\nmine = {setup = 1, byte = 2.5}"
    changed, default = read_parameters(saved(tmp_path, text)), read_parameters()
    assert changed.protection == default.protection.model_copy(update={"aes_cycles": 20})
    assert set(changed.session.ciphers) == {"mine", *default.session.ciphers}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[protection]\naes_cycle = 1", "protection.aes_cycle: unknown key.*aes_cycles"),
        ("[processor]\ncaches = ['4k,4,32', '3k,4,32']", r"processor.caches\[2\]: .*power of two"),
        ("[processor]\ncaches = ['4k,4,8']", r"caches\[1\]: .*at least one cipher block"),
        ("[processor]\nnext_chunk_cycles = 13", "processor: first_chunk_cycles"),
        ("[energy]\ncycle = nan", "energy.cycle"),
        ("[session]\nsuites = ['rsa,rot13,md5']", "session: suites: unknown cipher"),
        ("processor = 3", "processor"),
        ("version = 2\nnew_key = 1", "newer sidelock"),
    ],
)
def test_bad_parameters_are_refused_with_the_field(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_parameters(saved(tmp_path, content))
