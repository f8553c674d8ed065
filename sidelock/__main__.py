"""The `sidelock` program."""

import sys

from sidelock.harness.interrupts import catch_interrupts


def main() -> None:
    with catch_interrupts():
        # Most recoveries take less time than the imports, so their worker loads beside the parser.
        if sys.argv[1:2] == ["recover"] and not {"-h", "--help"} & set(sys.argv):
            from sidelock.harness.workers.handle import start_early

            start_early("sidelock.attacks.recovery.recover", "sidelock.captures.leaks.read")
        from sidelock import cli

        cli.main()


if __name__ == "__main__":
    main()
