"""A copy of the repository's files, to build and install from."""

import shutil

from support import ROOT


def copy_of_checkout(folder):
    ignored = [line.rstrip("/") for line in (ROOT / ".gitignore").read_text().split()]
    return shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", *ignored))
