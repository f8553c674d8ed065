import pytest

from sidelock.captures.firmware.dumps import MAX_DUMP_BYTES, read_dump, read_words
from sidelock.harness.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "00a1b2c3\ndeadbeef\n",
        "\ufeffBus words, 3 May\r\n\r\n0x00A1B2C3, 0xDEADBEEF\r\n",
        "0x20000000 <state>:\t0xa1b2c3\t0xdeadbeef  # from gdb",
        "Title\n0xa1b2c3 0xdeadbeef",
        'word\n"00a1b2c3";\n"deadbeef";',
        "20000000 00a1b2c3\n20000004 deadbeef\n",
        "addr,rw,data\n0x20000040,W,0x00a1b2c3\n0x08000100,R,0xdeadbeef\n",
        "000000 00a1b2c3 deadbeef\n000008\n",
        "address,data\n0x20000040,0x00a1b2c3\n0x08000100,0xdeadbeef\n",
        "Bus\ncycle;wdata;haddr\n99999;00a1b2c3;20000040\n100000;deadbeef;20000010\n",
    ],
)
def test_word_lists_as_people_save_them(tmp_path, text):
    (path := tmp_path / "words.txt").write_bytes(text.encode())
    assert read_words(path) == bytes.fromhex("c3b2a100efbeadde")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("deadbeef\ndeadbeeg", "line 2.*not hex"),
        ("deadbeef\n1234", "line 2.*4 hex digits"),
        ("0xg\n0x1 zz\ndeadbeef", "line 2.*not hex"),
        ("address,data\n0x20000000,\n", "line 2.*1 cells"),
        ("title", "no words"),
        ("deadbeeg 00a1b2c3 00a1b2c4\ndeadbeef", "line 1.*not hex"),
        ("0x20000000: 0x2b 0x7e 0x15 0x16 0x28 0xae 0xd2 0xa6", "lists bytes"),
    ],
)
def test_bad_word_lists(tmp_path, text, message):
    (path := tmp_path / "words.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_words(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "empty"), (b"deadbeef\n" * 8, "`words`"), (bytes(MAX_DUMP_BYTES + 1), "limit")],
    ids=["empty", "text", "large"],
)
def test_bad_dumps(tmp_path, data, message):
    (path := tmp_path / "ram.bin").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_dump(path)


def test_a_first_column_that_does_not_count_bytes_is_data(tmp_path):
    (path := tmp_path / "words.txt").write_text("00000001 00000002\n00000003 00000004\n")
    assert read_words(path) == b"".join(word.to_bytes(4, "little") for word in (1, 2, 3, 4))
