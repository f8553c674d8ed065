"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

_CIPHERS = "des, 3des, 3des2, aes128, aes192, aes256, a .py definition or a netlist's manifest"


def option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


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
Force = Annotated[
    bool, typer.Option("--force", help="Replace measured data, or a file that is not sidelock's.")
]
Budget = Annotated[float, typer.Option(metavar="S", help="CPU seconds for one attack.")]

# How `audit` and `cost` build and run a program.
Repeated = list[str] | None
Setup = Annotated[Repeated, option("CALLS", "Key setup: 'init(ctx,key)'.")]
Stub = Annotated[
    Repeated,
    option("SPEC", "Replace a function: NAME, NAME=7, NAME=random, 'NAME(out,len)=random'."),
]
Ram = Annotated[Repeated, option("ADDRESS:SIZE", "Map zeroed memory.")]
MaxInstructions = Annotated[int, option("N", "The limit for one stage.")]
Opt = Annotated[str, option("LEVEL", "O0, O1, O2, O3, Os or Oz.")]
Arch = Annotated[str, option("CPU", "cortex-m0, -m3, -m4, -m7, -m33 or rv32.")]
Cc = Annotated[str | None, option("COMMAND", "Your cross-compiler and its target flags.")]
Cflags = Annotated[Repeated, option("FLAGS", "More flags, such as '-I include'.")]
