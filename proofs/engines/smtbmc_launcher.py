"""Stands in for yosys-smtbmc under sby, and runs it without two of its four trace files.

sby always asks for a testbench and a constraints file. Writing them takes one call to Z3 for each
signal and cycle, and ten times as long as finding the trace.
"""

import os
import sys


def main() -> None:
    arguments = [os.environ["SMTBMC"], *sys.argv[1:]]
    for option in ("--dump-vlogtb", "--dump-smtc"):
        if option in arguments:
            at = arguments.index(option)
            del arguments[at : at + 2]
    os.execvp(arguments[0], arguments)


if __name__ == "__main__":
    main()
