"""TOML and Verilog that could stall or crash their readers."""

from pathlib import Path

import pytest

from sidelock import InputError
from sidelock.harness.files.manifests import Table, read_manifest
from sidelock.harness.sources import Sources, names_unknown_files

pytestmark = pytest.mark.usefixtures("workdir")


class Manifest(Table):
    version: int = 1


BAD_TOML = {
    "not valid TOML": "a = " + "9" * 5000,
    "newer sidelock": "version = 2\nnew = true",
    "nested too deeply": "a." * 20_000 + "a = 1",
    "limit of 1 MiB": "#" * (2 << 20),
    "unknown key": f'"line\\nbreak{"x" * 5000}" = 1',
}


@pytest.mark.parametrize("cause", BAD_TOML)
def test_a_bad_manifest_gets_one_short_line(cause):
    Path("m.toml").write_text(BAD_TOML[cause])
    with pytest.raises(InputError, match=rf"\Am\.toml: .{{0,500}}{cause}.{{0,200}}\Z"):
        read_manifest(Path("m.toml"), Manifest)


def test_impossible_names_and_unclosed_comments():
    text = f'`include "{"a" * 300}"\n' + "/* " * 50_000
    Path("top.v").write_text(text)
    assert list(Sources([Path("top.v")]).texts.values()) == [text]
    Path("loop.v").symlink_to("loop.v")
    for name in ("loop.v", "a\0.v"):
        with pytest.raises(InputError):
            Sources([Path(name)])


def test_a_file_named_by_a_parameter_is_noticed():
    assert names_unknown_files(["", "initial $readmemh(ROM, table);"])
    assert not names_unknown_files(['initial $readmemh( "rom.hex", table);'])
