"""One file for each format of traces. `traces/registry.py` lists them."""
