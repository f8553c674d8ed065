"""The processor model's tables. `runs` holds the result of a sweep for each workload."""

from collections.abc import Iterator, Mapping

from sidelock.costs.figures import (
    Cell,
    Sheet,
    figure,
    measured,
    modelled,
    size_name,
    with_published,
)
from sidelock.costs.parameters import Parameters, cache_shape
from sidelock.costs.processor.accesses import Count
from sidelock.costs.processor.schemes import BASELINE, BEST_CODE, Scheme, Schemes
from sidelock.costs.processor.tasks import BUFFER_DEPTHS
from sidelock.costs.published import table_6_1
from sidelock.harness.jobs import Json
from sidelock.proofs.schemes.chip import WORD_BITS, WORD_BYTES

Runs = Mapping[str, Json]

_OTHER_PROGRAMS = (
    "The published totals are of nine MiBench, MediaBench and Basicrypt programs of up to 818 "
    "million ARM instructions, chosen for their many misses. Overhead follows the miss rate, so "
    "compare the rates above first. Thumb code is denser than ARM code, and a short run spends "
    "more of its time filling the caches. The paper does not simulate the repair or the trees."
)


def sheets(parameters: Parameters, runs: Runs) -> Iterator[Sheet]:
    caches = parameters.processor.caches
    schemes = Schemes(parameters, cache_shape(caches[0]))
    if runs:
        yield _workloads(runs, caches)
        yield _overheads("time", schemes, runs, caches)
        yield _overheads("energy", schemes, runs, caches)
        yield _by_workload(schemes, runs, caches[0])
        yield _buffer_depths(runs, caches[0])
    yield _latencies(schemes)
    yield _operations(schemes)
    yield _storage(parameters, schemes)
    yield _reads(parameters, schemes)


def _total(runs: Runs, machine: str, quantity: str) -> float:
    results = [run[machine] for run in runs.values()]
    if quantity == "energy":
        return float(sum(result["nanojoules"] for result in results))
    columns = [Count.CYCLES] if quantity == "time" else [Count.BYTES_READ, Count.BYTES_WRITTEN]
    return float(sum(result["counts"][column] for result in results for column in columns))


def _overhead(runs: Runs, machine: str, cache: str, quantity: str = "time") -> float:
    base = _total(runs, f"{BASELINE}.{cache}", quantity)
    return 100 * (_total(runs, machine, quantity) / base - 1)


def _protected(schemes: Schemes) -> dict[str, Scheme]:
    return {name: scheme for name, scheme in schemes.all.items() if name != BASELINE}


def _workloads(runs: Runs, caches: list[str]) -> Sheet:
    sheet = Sheet(
        "Workloads, unprotected",
        ["Workload", "Instructions", "Data accesses", *caches],
        "Instruction misses, then data misses, for 1,000 instructions (or for 1,000 accesses, in "
        "a trace that has no instructions). Each cache is of the shape that heads its column.",
        "With 4 KB caches the paper's programs have 0 to 69.5 instruction misses and 0.2 to "
        "111.5 data misses for 1,000 instructions.",
    )
    for name, run in runs.items():
        cells: list[list[Cell]] = []
        for cache in caches:
            counts = run[f"{BASELINE}.{cache}"]["counts"]
            instructions, data = counts[Count.INSTRUCTIONS], counts[Count.DATA_ACCESSES]
            misses = {"code": counts[Count.CODE_MISSES], "data": counts[Count.DATA_MISSES]}
            rates = {side: 1000 * count / (instructions or data) for side, count in misses.items()}
            cells.append(
                [modelled(f"misses.{s}.{cache}.{name}", r, "per 1,000") for s, r in rates.items()]
            )
        sheet.add(
            name,
            measured(f"instructions.{name}", instructions, "instructions"),
            measured(f"data_accesses.{name}", data, "accesses"),
            *cells,
        )
    return sheet


def _overheads(quantity: str, schemes: Schemes, runs: Runs, caches: list[str]) -> Sheet:
    sheet = Sheet(
        f"{quantity.capitalize()} overhead, in percent",
        ["Scheme", "Is", *caches],
        "Over the same processor without protection, with the workloads added up. The first "
        f"four schemes protect only code. The others protect data, and code by {BEST_CODE}. "
        "Double blocks can gain time, since a miss also brings the next line.",
        _OTHER_PROGRAMS
        if quantity == "time"
        else "The energy of each event is an assumed parameter here, and comes from a circuit "
        "model in the paper. There it follows time almost exactly; here the extra traffic and "
        "cipher work of a scheme count even where their time is hidden.",
        leads=quantity == "time",
    )
    lines = {}
    for name, scheme in _protected(schemes).items():
        lines[name] = [_overhead(runs, f"{name}.{cache}", cache, quantity) for cache in caches]
        names = (f"{quantity}.{name}.{cache}" for cache in caches)
        cells = (modelled(*pair, "%") for pair in zip(names, lines[name], strict=True))
        sheet.add(scheme.label(name), scheme.about, *map(with_published, cells))
    if quantity == "time":
        shown = ("cbc-mac", "pmac", BEST_CODE, "signed-data-repaired", "gcm-tree", "merkle")
        slowdowns = {name: [1 + percent / 100 for percent in lines[name]] for name in shown}
        sheet.draw("Cache", "Time, relative to unprotected", caches, slowdowns)
    return sheet


def _by_workload(schemes: Schemes, runs: Runs, cache: str) -> Sheet:
    sheet = Sheet(
        f"Overhead with caches of {cache}, in percent",
        ["Scheme", *(f"Time of {name}" for name in runs), "Memory traffic"],
        "Traffic is the bytes read and written off chip, by all workloads.",
    )
    for scheme_name, scheme in _protected(schemes).items():
        machine = f"{scheme_name}.{cache}"
        times = (
            modelled(f"time.{machine}.{name}", _overhead({name: run}, machine, cache), "%")
            for name, run in runs.items()
        )
        traffic = modelled(f"traffic.{machine}", _overhead(runs, machine, cache, "traffic"), "%")
        sheet.add(scheme.label(scheme_name), *times, traffic)
    return sheet


def _buffer_depths(runs: Runs, cache: str) -> Sheet:
    sheet = Sheet(
        "Run before verify, by the depth of its buffer",
        ["Instructions", *map(str, BUFFER_DEPTHS)],
        f"PMAC with caches of {cache}. A full buffer stalls until its first line is verified.",
        "The paper also gains little beyond 16 entries, which outlast the verification.",
    )
    names = [f"buffer.{depth}" for depth in BUFFER_DEPTHS]
    cells = (modelled(f"time.{name}", _overhead(runs, name, cache), "%") for name in names)
    sheet.add("Time overhead, %", *cells)
    return sheet


def _latencies(schemes: Schemes) -> Sheet:
    sheet = Sheet(
        f"Verification latency of an instruction miss, for {schemes.words * WORD_BYTES}-byte lines",
        ["Signature", "Cycles", "AES blocks"],
        "From the end of an unprotected miss to the end of the comparison, with decryption, by "
        "scheduling each scheme's model on the memory and cipher pipelines.",
        leads=True,
    )
    for mac in ("cbc-mac", "pmac"):
        work = schemes.signed_code(mac).load
        latency = modelled(f"latency.{mac}", work.done - schemes.plain.load.done, "cycles")
        blocks = modelled(f"aes_blocks.{mac}", work.aes_blocks, "blocks")
        sheet.add(mac, with_published(latency), blocks)
    return sheet


def _operations(schemes: Schemes) -> Sheet:
    sheet = Sheet(
        "One data miss, and one write-back",
        ["Scheme", "Cycles", "Bytes moved", "AES blocks", "Hash blocks", "Products"],
        "Signed data is timed from when its sequence number is at hand. The trees cache nothing "
        "but the line, as in their models and the RTL, and walk the whole path each time.",
        "The paper's 22 cycles for a write-back are its 11 AES blocks back to back. Here a block "
        "that signs waits for the one that makes its tweak.",
    )
    for name, scheme in schemes.all.items():
        if name == BASELINE or (scheme.data is not schemes.plain and "large" not in name):
            for kind, work in (("load", scheme.data.load), ("store", scheme.data.store)):
                columns = (
                    ("latency", work.done, "cycles"),
                    ("bytes", work.bytes_read + work.bytes_written, "bytes"),
                    ("aes_blocks", work.aes_blocks, "blocks"),
                    ("hash_blocks", work.hash_blocks, "blocks"),
                    ("products", work.multiplies, "products"),
                )
                cells = (modelled(f"{c}.{name}.{kind}", value, unit) for c, value, unit in columns)
                sheet.add(f"{scheme.label(name)}, {kind}", *map(with_published, cells))
    return sheet


def _storage(parameters: Parameters, schemes: Schemes) -> Sheet:
    sheet = Sheet(
        "Storage",
        ["Scheme", "Is", "Memory overhead, %", "Bits on chip"],
        "Of the code for the first four schemes and of the data for the others, with caches of "
        f"{parameters.processor.caches[0]} and {size_name(parameters.protection.protected_bytes)} "
        "of protected memory. Bits are those of buffers, number caches, TLB fields and roots, "
        "without keys.",
        "Ours includes the padding at the end of each page.",
    )
    for name, scheme in _protected(schemes).items():
        side = scheme.code if scheme.data is schemes.plain else scheme.data
        memory = modelled(f"memory.{name}", 100 * side.memory_overhead, "%")
        bits = modelled(f"chip_bits.{name}", side.chip_bits, "bits")
        sheet.add(scheme.label(name), scheme.about, with_published(memory), bits)
    return sheet


def _reads(parameters: Parameters, schemes: Schemes) -> Sheet:
    group = parameters.protection.toeplitz_group
    sheet = Sheet(
        "Blocks read, beside table 6.1",
        ["Scheme", "Formula", "Blocks", "Of those, off chip", "Bits on chip"],
        f"Counted as each model runs, for n/m = {schemes.lines:,} sets of m = {schemes.words} "
        f"blocks, s = {group} sets in a group and hashes of p = {WORD_BITS} bits.",
        "The formula for the Merkle tree counts every node of the path up to the root, which is "
        "on chip. The table leaves out the s tags that a Toeplitz store writes. The repair "
        "keeps a 64-bit epoch for each group, in place of a matrix.",
    )
    formulas = table_6_1(schemes.words, schemes.lines, group, WORD_BITS)
    for name, operation, source in (
        ("merkle", "load", "merkle"),
        ("store-hash", "load", "store-hash"),
        ("toeplitz", "load", "toeplitz"),
        ("toeplitz", "store", "toeplitz"),
        ("toeplitz-repaired", "load", "toeplitz"),
        ("toeplitz-repaired", "store", "toeplitz"),
    ):
        scheme, row = schemes.all[name], f"{name}.{operation}"
        formula, reads, bits = formulas[f"{source}.{operation}"]
        blocks = getattr(scheme.data, operation).bytes_read // WORD_BYTES
        sheet.add(
            f"{scheme.label(name)}, {operation}",
            formula,
            [
                modelled(f"reads.{row}", blocks + (name == "merkle"), "blocks"),
                figure(f"published.reads.{row}", reads, "blocks", "published"),
            ],
            modelled(f"reads.{row}.off_chip", blocks, "blocks"),
            [
                modelled(f"chip_bits.{name}", scheme.data.chip_bits, "bits"),
                figure(f"published.chip_bits.{name}", bits, "bits", "published"),
            ],
        )
    return sheet
