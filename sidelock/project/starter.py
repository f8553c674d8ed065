"""The text of a new sidelock.toml."""

import json
import os
from pathlib import Path

_DEPTH, _MOST_FOUND = 4, 20
_SKIPPED = ("build", "node_modules", "sidelock-runs", "venv")

_HEAD = """\
# `sidelock check` runs these in order. Paths start at this file's folder.
# A check passes if its command exits with 0, or, given `expect`, if it ends that way.
version = 1
"""
_PROOF = """
[[check]]
name = {name}
run = ["prove", {path}]
expect = "proved"
"""
_EXAMPLE = """
# An example on one of sidelock's own schemes. Replace it with checks of your product.
[[check]]
name = "Example: gcm-tree has no short forgery"
run = "forge gcm-tree --depth 4"
expect = "none_found"
"""
_TEMPLATES = '''
# [[check]]
# name = "The tag check is sound"
# run = "prove rtl/proof.toml"
# expect = "proved"

# [[check]]
# name = "AES leaves nothing behind"
# run = """audit src/aes.c --cipher aes128 --setup 'aes_init(ctx,key)'
#   --call 'aes_encrypt(ctx,in,out)' --cleanup 'aes_wipe(ctx)' --fail-on residue,access"""

# [[check]]
# name = "No leakage in the last capture"
# run = "tvla traces/fixed-against-random.npz"
# expect = "none_found"

# [[check]]
# name = "Our scheme has no short forgery"
# run = "forge scheme.py"
# expect = "none_found"
'''


def proofs_under(root: Path) -> list[str]:
    found = []
    for folder, children, files in os.walk(root):
        inside = Path(folder).relative_to(root)
        wanted = (name for name in children if name[0] != "." and name not in _SKIPPED)
        children[:] = sorted(wanted) if len(inside.parts) < _DEPTH else []
        names = (name for name in sorted(files) if name == "proof.toml" or name.endswith(".sby"))
        found += [f"./{path}" for name in names if (path := str(inside / name)).isprintable()]
    return found[:_MOST_FOUND]


def starter_text(proofs: list[str]) -> str:
    def text(value: str) -> str:
        return json.dumps(value, ensure_ascii=False)

    own = [
        _PROOF.format(name=text(f"Proof {at}: {path[2:][-150:]}"), path=text(path))
        for at, path in enumerate(proofs, 1)
    ]
    return "".join([_HEAD, *(own or [_EXAMPLE]), _TEMPLATES])
