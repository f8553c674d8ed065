# A GitHub Actions workflow that fails unless every property in rtl/proof.toml is proved.
# It expects sidelock's source in tools/sidelock, as a submodule for instance.
name: prove
on: [push, pull_request]

jobs:
  prove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: pip install './tools/sidelock[rtl]'
      # Keeps the compiled Yosys, and the findings for RTL that has not changed.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/YoWASP
            ~/.cache/sidelock
          key: prove-${{ github.sha }}
          restore-keys: prove-
      - run: sidelock prove rtl/proof.toml --out proof-run --junit proof.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: proof
          path: |
            proof.xml
            proof-run
