"""Every command and Python example of the manual runs, or is checked as far as it can be."""

import ast
import importlib
import json
import re
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import replace

import pytest

from docs.generated import generated
from docs.manual import PAGES, Block, blocks, inline
from docs.reader import Reader
from sidelock import cli
from support import ROOT

BLOCKS = [block for page in PAGES for block in blocks(page)]
COMMANDS = {name: command.parser() for name, command in cli.COMMANDS.items()}
TARGETS = re.findall(r"^([a-z][\w-]*):", (ROOT / "Makefile").read_text(), re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(block.runs for block in blocks(p))])
def test_a_reader_can_follow_the_page(page, tmp_path):
    text = "".join(block.text for block in blocks(page))
    for program in ("git", "openssl", "valgrind"):
        if re.search(rf"\b{program}\b", text) and not shutil.which(program):
            pytest.skip(f"{program} is absent")
    reader = Reader(tmp_path)
    if "sidelock examples" not in text:
        reader.take_examples()
    for block in blocks(page):
        reader.follow(block)


def check_shell(text):
    subprocess.run(["bash", "-n", "-c", text], check=True)
    for line in re.findall(r"^(?:sidelock|make) .*", text.replace("\\\n", ""), re.MULTILINE):
        program, name, *arguments = shlex.split(line, comments=True)
        if program == "make":
            assert name in TARGETS
        else:
            COMMANDS[name].make_context(name, arguments)


def check_python(text):
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Import(names):
                for alias in names:
                    importlib.import_module(alias.name)
            case ast.ImportFrom(module, names):
                assert all(hasattr(importlib.import_module(module), a.name) for a in names)
            case ast.Attribute(ast.Name("sidelock"), name):
                assert name in importlib.import_module("sidelock").__all__


CHECKS = {"sh": check_shell, "python": check_python, "json": json.loads, "toml": tomllib.loads}


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.place)
def test_a_block_is_well_formed(block):
    assert re.fullmatch(r"|in a checkout|not run: .+", block.mark)
    if block.language != "diagram" and not block.saved_as:
        CHECKS[block.language](block.text)


def test_what_is_made_from_the_options_is_up_to_date():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run make docs"


def test_every_command_has_one_table_of_its_options():
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    commands = [name for name, command in cli.COMMANDS.items() if command.declared()]
    assert sorted(re.findall(r"<!-- options: (\S+) -->", manual)) == sorted([*commands, "common"])


def test_few_blocks_are_not_run():
    assert sum(block.mark.startswith("not run") for block in BLOCKS) <= 5


@pytest.mark.parametrize("page", PAGES)
def test_the_prose_names_only_real_options_and_targets(page):
    options = {"--help", "--version", "--local-directory", "--protocol"}  # the last two are Dask's
    for command in COMMANDS.values():
        options |= {name for each in command.params for name in each.opts + each.secondary_opts}
    for script in ROOT.glob("benchmarks/*.py"):
        options |= set(re.findall(r'add_argument\(\s*"(--[\w-]+)', script.read_text()))
    for span in (token.content for token in inline(page) if token.type == "code_inline"):
        first, *rest = span.split()
        if first == "make" and rest:
            assert rest[0] in TARGETS
        elif first.startswith("--") or first in ("sidelock", *COMMANDS):
            assert set(re.findall(r"--[a-z][\w-]*", span)) <= options


@pytest.mark.parametrize(
    ("language", "text", "output"),
    [
        ("sh", "false\ntrue", []),
        ("sh", "true  # exit 1\ntrue", []),
        ("sh", "(exit 2)  # exit 1: a definite no\ntrue", []),
        ("sh", "echo b; echo a", ["a", "b"]),
        ("python", "print('key: 12')", ["key: …3"]),
        ("python", "import sys; sys.exit(3)", []),
    ],
)
def test_a_wrong_example_is_caught(language, text, output, tmp_path):
    reader, block = Reader(tmp_path), Block("page.md:1", language, text, "", "", output)
    reader.follow(replace(block, language="sh", text="echo ab; false  # exit 1", output=["a…"]))
    with pytest.raises(AssertionError, match=r"page\.md:1"):
        reader.follow(block)
