# A GitHub Actions workflow that fails unless every property in rtl/proof.toml is proved.
# It expects sidelock's source in tools/sidelock, as a submodule for instance.
#
# It restores no cache. Other jobs can write to one, and a forged finding or a tampered build of
# Yosys would forge the verdict. Compiling Yosys again costs a minute or two.
name: prove
on: [push, pull_request]

permissions:
  contents: read

jobs:
  prove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: { submodules: true, persist-credentials: false }
      - uses: actions/setup-python@v7
        with: { python-version: "3.11" }
      - run: pip install './tools/sidelock[rtl]'
      - run: sidelock prove rtl/proof.toml --no-cache --out proof-run --junit proof.xml
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: proof
          path: |
            proof.xml
            proof-run
