"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

_CIPHERS = "des, 3des, 3des2, aes128, aes192, aes256, a .py definition or a netlist's manifest"

Cipher = Annotated[str, typer.Argument(metavar="CIPHER", help=f"{_CIPHERS}.")]
CipherOption = Annotated[
    str | None,
    typer.Option("--cipher", metavar="CIPHER", help=f"For a CSV or .npz file: {_CIPHERS}."),
]
Mode = Annotated[
    str | None,
    typer.Option("--mode", metavar="MODE", help="cbc, cfb, ofb or ctr, if it is one message."),
]
Iv = Annotated[str | None, typer.Option(metavar="HEX", help="The mode's IV or first counter.")]
Solver = Annotated[str, typer.Option(metavar="NAME", help="cadical, minisat or z3.")]
Method = Annotated[
    str, typer.Option(metavar="NAME", help="auto chooses by the evidence; sat keeps to the solver.")
]
Output = Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")]
Budget = Annotated[float, typer.Option(metavar="S", help="CPU seconds for one attack.")]
