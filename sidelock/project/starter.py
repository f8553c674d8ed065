"""The text of a new sidelock.toml."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files.manifests import MAX_MANIFEST_BYTES
from sidelock.harness.files.text import read_text
from sidelock.project.file import MAX_CHECKS

_DEPTH = 4
_SKIPPED = ("build", "node_modules", "sidelock-runs", "venv")

_KEY = re.compile(r"^[ \t[]*(\w+)[ \t]*[].=]", re.MULTILINE)
_COMMANDS = {"shares": "probe", "tag_check": "prove", "flow": "prove", "property": "prove"}

_HEAD = """\
# `sidelock check` runs these in order. Paths start at this file's folder.
# A check passes if its command exits with 0, or, given `expect`, if it ends that way.
version = 1
"""
_PROOF = """
[[check]]
name = {name}
run = [{command}, {path}]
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
# name = "The tag check survives one flipped bit"
# run = "prove rtl/proof.toml --faults"
# expect = "proved"

# [[check]]
# name = "No secret reaches a public output"
# run = "prove rtl/flow.toml"
# expect = "proved"

# [[check]]
# name = "The masked S-box shows no secret"
# run = "probe rtl/masked_sbox.toml"
# expect = "proved"

# [[check]]
# name = "AES leaves nothing behind"
# run = """audit src/aes.c --cipher aes128 --setup 'aes_init(ctx,key)'
#   --call 'aes_encrypt(ctx,in,out)' --cleanup 'aes_wipe(ctx)' --fail-on residue,access"""

# [[check]]
# name = "The MAC takes constant time"
# run = """audit src/mac.c --secret k:32 --public msg:64 --output tag:16
#   --call 'mac(tag,msg,64,k)' --declassify tag"""

# [[check]]
# name = "No skipped instruction lets a wrong PIN in"
# run = "audit src/pin.c --secret pin:4 --public guess:4 --call 'check_pin(pin,guess)' --faults"

# [[check]]
# name = "No fault ahead of the guarded rounds gives the key"
# run = "enabling-sets rtl/core.toml --faults --wires state_q@5,state_q@6"
# expect = "nothing_to_protect"

# [[check]]
# name = "No leakage in the last capture"
# run = "tvla traces/fixed-against-random.npz"
# expect = "none_found"

# [[check]]
# name = "The bench still gets an unprotected device's key"
# run = "dpa traces/unprotected.npz --profile traces/model.json"
# expect = "recovered"

# [[check]]
# name = "Our scheme has no short forgery"
# run = "forge scheme.py"
# expect = "none_found"

# [[check]]
# name = "What custom instructions gain on our traffic"
# run = "cost --only ipsec --pcap traffic.pcap"
'''


def _command_for(path: Path) -> str | None:
    """The one that proves what this file describes, if any does."""
    if path.name == "proof.toml" or path.suffix == ".sby":
        return "prove"
    if path.suffix == ".toml" and path.is_file():
        with suppress(InputError):  # any file may have that suffix
            # Not parsed, so that `check` reports a manifest's mistake and doesn't leave it out.
            keys = _KEY.findall(read_text(path, MAX_MANIFEST_BYTES))
            if "sources" in keys:
                return next((_COMMANDS[key] for key in keys if key in _COMMANDS), None)
    return None


def proofs_under(root: Path) -> list[str]:
    found = []
    for folder, children, files in os.walk(root):
        inside = Path(folder).relative_to(root)
        wanted = (name for name in children if name[0] != "." and name not in _SKIPPED)
        children[:] = sorted(wanted) if len(inside.parts) < _DEPTH else []
        names = (name for name in sorted(files) if _command_for(Path(folder, name)))
        found += [f"./{path}" for name in names if (path := str(inside / name)).isprintable()]
    return found[:MAX_CHECKS]


def starter_text(root: Path, proofs: list[str]) -> str:
    def text(value: str) -> str:
        return json.dumps(value, ensure_ascii=False)

    own = [
        _PROOF.format(
            name=text(f"Proof {at}: {path[2:][-150:]}"),
            command=text(_command_for(root / path) or "prove"),
            path=text(path),
        )
        for at, path in enumerate(proofs, 1)
    ]
    return "".join([_HEAD, *(own or [_EXAMPLE]), _TEMPLATES])
