"""RTL, through Yosys, as a sequential circuit that unrolls into a Circuit."""

from pathlib import Path

RTL_SUFFIXES = (".v", ".sv")
CORES = {
    "aes-core": "aes/netlist.toml",
    "des-core": "des/netlist.toml",
    "3des-core": "des/netlist_triple.toml",
    "gcm-core": "gcm/netlist.toml",
}


def shipped_manifest(name: str) -> Path | None:
    """The manifest of one of our own cores, if `name` is its name."""
    if (relative := CORES.get(name.strip().casefold())) is None:
        return None
    from importlib.resources import files

    return Path(str(files("sidelock.rtl_props") / relative))
