"""The tables that need no workload: what one event costs under each scheme, and its storage."""

from collections.abc import Iterator

from sidelock.costs.figures import Cell, Sheet, figure, modelled, size_name, with_published
from sidelock.costs.parameters import Parameters
from sidelock.costs.processor.schemes import BASELINE, Schemes
from sidelock.costs.published import table_6_1
from sidelock.proofs.schemes.chip import WORD_BITS, WORD_BYTES


def sheets(parameters: Parameters, schemes: Schemes) -> Iterator[Sheet]:
    yield _latencies(schemes)
    yield _operations(schemes)
    yield _storage(parameters, schemes)
    yield _reads(parameters, schemes)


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
        "Signed data is timed from when its sequence number is at hand. The trees are timed with "
        "no cache of nodes, as in their models and the RTL, so they walk the whole path. The "
        "Toeplitz checker's division is priced as one product.",
        "Rogers and Milenković's 22 cycles for a write-back are 11 AES blocks back to back. "
        "Here a block "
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
        ["Scheme", "Is", "Memory overhead, %", "Bits on chip", "Bits of cached nodes"],
        "Of the code for the first four schemes and of the data for the others, with caches of "
        f"{parameters.processor.caches[0]} and {size_name(parameters.protection.protected_bytes)} "
        "of protected memory. Bits are those of buffers, number caches, TLB fields and roots, "
        "without keys.",
        "Ours includes the padding at the end of each page.",
    )
    for name, scheme in schemes.protecting.items():
        side = scheme.code if scheme.data is schemes.plain else scheme.data
        memory = modelled(f"memory.{name}", 100 * side.memory_overhead, "%")
        bits = modelled(f"chip_bits.{name}", side.chip_bits, "bits")
        nodes = modelled(f"node_bits.{name}", 8 * side.node_bytes, "bits")
        sheet.add(scheme.label(name), scheme.about, with_published(memory), bits, nodes)
    return sheet


def _reads(parameters: Parameters, schemes: Schemes) -> Sheet:
    group = parameters.protection.toeplitz_group
    sheet = Sheet(
        "Blocks read, beside table 6.1",
        ["Scheme", "Formula", "Blocks", "Bits on chip"],
        f"Counted as each model runs, for n/m = {schemes.lines:,} sets of m = {schemes.words} "
        f"blocks, s = {group} sets in a group and hashes of p = {WORD_BITS} bits. The published "
        "figures are the table's formulas at these sizes.",
        "The Merkle tree reads one block fewer: the formula counts the whole path up to the root, "
        "which is on chip. The table leaves out the s tags that a Toeplitz store writes. The "
        "repair stands beside the original's formulas, and keeps a 64-bit epoch for each group "
        "in place of a matrix. The Merkle tree is counted with no cache of nodes, as it is there.",
    )
    formulas = table_6_1(schemes.words, schemes.lines, group, WORD_BITS)
    for name, scheme in schemes.all.items():
        original = name.removesuffix("-repaired")
        for kind, work in (("load", scheme.data.load), ("store", scheme.data.store)):
            if f"{original}.{kind}" not in formulas:
                continue
            formula, reads, bits = formulas[f"{original}.{kind}"]
            blocks: list[Cell] = [
                modelled(f"reads.{name}.{kind}", work.bytes_read // WORD_BYTES, "blocks"),
                figure(f"published.reads.{original}.{kind}", reads, "blocks", "published"),
            ]
            on_chip: list[Cell] = [
                modelled(f"chip_bits.{name}", scheme.data.chip_bits, "bits"),
                figure(f"published.chip_bits.{original}", bits, "bits", "published"),
            ]
            sheet.add(f"{scheme.label(name)}, {kind}", formula, blocks, on_chip)
    return sheet
