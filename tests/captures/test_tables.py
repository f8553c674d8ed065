"""No row of a table is lost, in leak files, bus transfers or address traces."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelock import InputError
from sidelock.captures.leaks.read import read_leaks
from sidelock.costs.processor.trace_files import read_accesses
from sidelock.costs.transfers import read_transfers
from sidelock.harness.files.text import read_text, whole_lines

A, B = "ef4a6544", "0badf00d"
MESSAGE = {"mode": "ctr", "iv": "0" * 16}


def saved(folder, content):
    (folder / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "a.csv"


def words(folder, text, **options):
    observations = read_leaks(saved(folder, text), "des", **options).evidence.observations
    return [f"{each.wires['L3'].value:08x}" for each in observations]


@pytest.mark.parametrize("options", [{}, MESSAGE])
@pytest.mark.parametrize(
    "text",
    [
        f"note,L3\n#1 probe moved,{A}\n# again,{B}\n",
        f'note;L3\n"# one; two";{A}\n# a comment\n"two\nlines";{B}\n',
        f"#,L3\n#1,{A}\n#2,{B}\n",
        f"# L3,R3\n{A},-\n{B},-\n",
        f"# L3\nL3,R3\n{A},-\n# gain,20\n{B},-\n",
        f"n,L3\n9,{A}\n10,{B}\n",
    ],
)
def test_a_hash_starts_a_comment_only_where_no_row_is(text, options, tmp_path):
    assert words(tmp_path, text, **options) == [A, B]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"L3,R3\n{A},{A}\n#{A},{A}\n{B},{B}\n", "line 3: is a row that is commented out"),
        (f"L3\n{A}\n\n{B}\n", "line 3: is a row of empty cells"),
        (f"n,L3\n1,{A}\n10,{B}\n", "line 3: is row 10 and follows row 1"),
    ],
)
def test_a_message_with_a_block_out_of_place_is_refused(text, message, tmp_path):
    assert words(tmp_path, text) == [A, B]
    with pytest.raises(InputError, match=message):
        words(tmp_path, text, **MESSAGE)


@pytest.mark.parametrize(
    "text",
    [
        "note,cycle,from,to\n#1,0,0,1\nprobe moved,90,1,0\n",
        "cycle,note,from,to\n0,,0,1\n90,#2,1,0\n",
        "dst src time\n1 0 0\n0 1 90\n",
        "# receiver sender cycle\n1 0 0\n0 1 90\n",
        "Transfers from FFT\n0 0 1 # a, b\n90, 1, 0\n",
    ],
)
def test_transfers_keep_their_rows_and_columns(text, tmp_path):
    assert read_transfers(saved(tmp_path, text)).tolist() == [[0, 0, 1], [90, 1, 0]]


def test_columns_in_an_unknown_order_are_refused(tmp_path):
    with pytest.raises(InputError, match="follows a header with other names"):
        read_transfers(saved(tmp_path, "cpu peer cycle\n0 1 5\n"))
    with pytest.raises(InputError, match="line 1: has the address in column 3"):
        list(read_accesses(saved(tmp_path, "kind,cycle,address\n0,17,7ffc\n")))


def test_a_packed_address_trace_may_be_utf_16(tmp_path):
    (accesses,) = read_accesses(saved(tmp_path, gzip.compress("0 7ffc\r\n".encode("utf-16"))))
    assert accesses[1].tolist() == [0x7FFC]


@given(
    st.lists(st.text("a,é€𝄞", max_size=4), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(4, 9),
)
def test_text_in_pieces_is_the_text_whole(tmp_path_factory, lines, end, encoding, size):
    path = saved(tmp_path_factory.getbasetemp(), (end.join(lines) + end).encode(encoding))
    assert "".join(whole_lines(path, size)) == read_text(path) == "\n".join(lines) + "\n"
