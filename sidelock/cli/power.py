from typing import TYPE_CHECKING, Annotated, Any

import typer

import sidelock
from sidelock.cli.shared import Force, Output
from sidelock.cli.text import table
from sidelock.cli.traces import Against, Align, Cipher, Traces, Window, reads_traces
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Assessment, Conversion, PowerAttack, SignalToNoise


@reads_traces
def dpa(
    options: RunOptions,
    path: Traces,
    cipher: Cipher = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="hw, hd or bit.")] = None,
    wire: Annotated[
        str | None, typer.Option(metavar="NAME", help="What leaks, such as r1.s_box or R2.")
    ] = None,
    against: Against = None,
    bit: Annotated[
        int | None, typer.Option(metavar="N", help="Which bit of each S-box; 0 is the lowest.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="cpa, or dom for the difference of means.")
    ] = "cpa",
    order: Annotated[
        int | None, typer.Option(metavar="N", help="1, or 2 for products of two samples.")
    ] = None,
    align: Annotated[
        bool | None, typer.Option("--align/--no-align", help="Default: try both.")
    ] = None,
    window: Window = None,
    enumerate_bits: Annotated[
        int, typer.Option("--enumerate", metavar="BITS", help="Try up to 2^BITS keys.")
    ] = 26,
    counter: Annotated[
        int | None, typer.Option(metavar="N", help="GCM: the traced block's counter (default: 2).")
    ] = None,
    **reading: Any,
) -> tuple["PowerAttack", list[str]]:
    """Recover the key from power traces.

    It tries the first and last round, each model and alignment, and says what it chose.
    """
    found = sidelock.dpa(
        path,
        cipher=cipher,
        model=model,
        wire=wire,
        against=against,
        bit=bit,
        method=method,
        order=order,
        align=align,
        window=window,
        enumerate_bits=enumerate_bits,
        counter=counter,
        options=options,
        **reading,
    )
    lines = [f"{found.status}: {found.key or found.reason}"]
    if found.key:
        lines.append(f"Evidence: {found.reason}.")
    if chosen := found.chosen:
        shifts = (
            "shifted by {} to {} samples".format(*chosen["shifts"])
            if chosen["shifts"]
            else "not aligned"
        )
        shifts += ", cleaned" * chosen["cleaned"]
        shifts += f", texts {chosen['texts']}" if chosen["texts"] else ""
        lines.append(
            f"Chose: {chosen['round']} round, {chosen['model']}, order {chosen['order']}, {shifts}."
        )
    lines += [f"Candidate, unconfirmed: {key}" for key in found.candidates]
    if found.rank and found.rank > 1:
        lines.append(f"The key was number {found.rank:,} in order of likelihood.")
    if probable := found.probable:
        lines.append(f"Probable, but unchecked: {probable['bits']} of {probable['of']} key bits")
        lines += [f"  value {probable['value']}", f"  mask  {probable['mask']}"]
    if found.work_left_log2 is not None:
        lines.append(
            f"Work left with these traces: very roughly 2^{found.work_left_log2:.0f} keys."
        )
    if not found.key:
        lines.append("This does not show that the key is out of an attacker's reach.")
    return found, lines


@reads_traces
def tvla(
    options: RunOptions,
    path: Traces,
    order: Annotated[int, typer.Option(metavar="N", help="The highest order: 1 or 2.")] = 2,
    align: Align = False,
    window: Window = None,
    **reading: Any,
) -> tuple["Assessment", list[str]]:
    """Test whether traces of a fixed input differ from those of random ones."""
    test = sidelock.tvla(path, order=order, align=align, window=window, options=options, **reading)
    lines = [f"{test.status}: {test.reason}."]
    header = ["Order", "Greatest |t|", "At sample", "Samples past the threshold"]
    fields = ("order", "max_t", "sample", "samples_over")
    rows = [[str(each[name]) for name in fields] for each in test.orders]
    if rows:
        step = test.shown_by["step"] if test.shown_by else "raw"
        lines += [f"Single samples of the {step} traces:", table(header, rows)]
    return test, lines


@reads_traces
def snr(
    options: RunOptions,
    path: Traces,
    cipher: Cipher = None,
    wire: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: plaintext and ciphertext.")
    ] = None,
    against: Against = None,
    key: Annotated[str | None, typer.Option(metavar="HEX", help="To compute --wire.")] = None,
    align: Align = False,
    window: Window = None,
    **reading: Any,
) -> tuple["SignalToNoise", list[str]]:
    """Measure the signal-to-noise ratio of each byte of a value, at each sample."""
    measured = sidelock.snr(
        path,
        cipher=cipher,
        wire=wire,
        against=against,
        key=key,
        align=align,
        window=window,
        options=options,
        **reading,
    )
    if not measured.bytes:
        return measured, [f"{measured.status}: {measured.reason}."]
    rows = [
        [r["name"], f"{r['snr']:.3g}", str(r["sample"]), f"{r['noise_floor']:.3g}"]
        for r in measured.bytes
    ]
    return measured, [table(["Byte", "Greatest SNR", "At sample", "Noise alone"], rows)]


@reads_traces
def convert(
    options: RunOptions,
    path: Traces,
    output: Output,
    cipher: Cipher = None,
    store_key: Annotated[bool, typer.Option(help="Whether to copy a stored key.")] = True,
    force: Force = False,
    **reading: Any,
) -> tuple["Conversion", list[str]]:
    """Write a set of traces as .npz, Inspector .trs, or HDF5 (.h5, .ets)."""
    made = sidelock.convert(
        path, output, cipher=cipher, store_key=store_key, force=force, options=options, **reading
    )
    if made.file is None:
        return made, [f"Nothing was written: {made.reason}."]
    size = f"{made.traces:,} traces of {made.samples:,} samples"
    return made, [f"Wrote {made.file}: {size}; arrays: {', '.join(made.arrays)}"]
