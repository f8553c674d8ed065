from collections import Counter, OrderedDict, defaultdict
from itertools import takewhile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidelock.captures.firmware.emulation.cache import WriteBackCache
from sidelock.costs.parameters import Parameters, cache_shape
from sidelock.costs.processor.accesses import FETCH, READ, WAIT, WRITE, Accesses, Count
from sidelock.costs.processor.schedule import TimedStep, finish_times
from sidelock.costs.processor.schemes import TREES, Scheme, Schemes
from sidelock.costs.processor.simulator import Caches, Simulator


def schemes_for(cache="1k,4way,32", **changes):
    return Schemes(Parameters.model_validate(changes), cache_shape(cache))


def accesses(rows):
    kinds, addresses, sizes = zip(*rows, strict=True)
    arrays = map(np.array, (kinds, addresses, sizes), (np.uint8, np.uint64, np.uint16))
    return Accesses(*arrays, np.zeros(len(rows), np.int32))


def run(scheme, rows, cache="1k,4way,32", chunk=1 << 20, **changes):
    processor = Parameters.model_validate(changes).processor
    simulator, trace = Simulator(processor, [(cache_shape(cache), scheme)]), accesses(rows)
    for start in range(0, len(rows), chunk):
        simulator.feed(trace.part(slice(start, start + chunk)))
    return simulator.counts()[0, 0]


def random_rows(seed, count=1500, span=12_000):
    random, rows, pc = np.random.default_rng(seed), [], 0
    for _ in range(count):
        pc = pc + 4 if random.random() < 0.9 else int(random.integers(span // 4)) & ~1
        rows.append((FETCH, pc, 4))
        if random.random() < 0.5:
            address = (1 << 63) + int(random.integers(span))
            rows.append((int(random.integers(2)), address, int(random.choice([1, 4, 70]))))
    return rows


PAPER = schemes_for()


@pytest.mark.parametrize(("first", "aes"), [(12, 12), (24, 12), (24, 20)])
def test_latencies_follow_the_pipeline(first, aes):
    schemes = schemes_for(processor={"first_chunk_cycles": first}, protection={"aes_cycles": aes})
    added = {
        mac: schemes.signed_code(mac).load.done - schemes.plain.load.done
        for mac in ("cbc-mac", "pmac")
    }
    # The first half of a line arrives four cycles before the second. The paper has 21 and 13.
    assert added == {"cbc-mac": 2 * aes - 4 + 1, "pmac": aes + 1}


def test_signed_data_is_as_the_paper_counts_it():
    single, double = PAPER.signed_data(), PAPER.signed_data(double=True)
    assert (single.load.done, single.store.aes_blocks) == (31, 11)
    assert (single.page_lines, len(single.numbers)) == (85, 6)
    assert (double.page_lines, len(double.numbers)) == (102, 4)
    assert single.numbers[-1].bytes_read == 192


@pytest.mark.parametrize(("line", "sets", "group"), [(32, 1 << 15, 8), (64, 1 << 8, 3)])
def test_reads_agree_with_table_6_1(line, sets, group):
    protection = {"protected_bytes": line * sets, "toeplitz_group": group}
    found, m = schemes_for(f"1k,1way,{line}", protection=protection).all, line // 16
    # The table counts the root as well, which is on chip.
    assert found["merkle"].data.load.bytes_read == 16 * (2 * m + np.log2(sets) - 1)
    assert found["store-hash"].data.load.bytes_read == 16 * m
    assert found["store-hash"].data.chip_bits == sets * 128
    for name in ("toeplitz", "toeplitz-repaired"):
        assert found[name].data.load.bytes_read == 16 * (m + 1)
        assert found[name].data.store.bytes_read == 16 * (m + group)


def test_the_counter_tree_opens_its_levels_in_turn():
    tree = schemes_for("1k,1way,64", protection={"protected_bytes": 64 * 8**3}).gcm_tree()
    assert tree.load.bytes_read == tree.store.bytes_written == 3 * 80
    assert tree.load.aes_blocks == tree.load.multiplies == 3 * 5
    assert tree.memory_overhead == (512 * 16 + (64 + 8) * 80) / (512 * 64)


def test_the_longest_chain_takes_a_busy_unit_first():
    steps = [
        TimedStep(12, (), "aes"),
        TimedStep(12, (), "aes"),
        TimedStep(12, (1,), "aes"),
        TimedStep(1, (0, 2)),
    ]
    assert finish_times(steps) == [13, 12, 24, 25]


class Recent(OrderedDict):
    def touch(self, key, room, dirty=False):
        """Whether it missed, and whether what it displaced was dirty."""
        missed = key not in self
        self[key] = self.pop(key, False) or dirty
        return missed, len(self) > room and self.popitem(last=False)[1]


def naive_cycles(scheme, rows, shape):
    """An access at a time, for schemes that wait and have single blocks and no number cache."""
    now = bus = 0
    sets, tlbs = {}, (Recent(), Recent())
    for kind, address, size in rows:
        side = scheme.code if kind == FETCH else scheme.data
        for line in range(address // shape.line, (address + size - 1) // shape.line + 1):
            now += 30 * tlbs[kind == FETCH].touch(line // side.page_lines, 2)[0]
            ways = sets.setdefault((kind == FETCH, line % shape.sets), Recent())
            missed, dirty = ways.touch(line, shape.ways, kind == WRITE)
            if missed:
                start = max(now + side.translate_cycles, bus)
                now, bus = start + side.load.done, start + side.load.read_cycles
            if dirty:
                now = max(now, bus) + side.store.done
                bus = now + side.store.write_cycles
        now += 1
    return now


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["1k,4way,32", "256,1way,16", "512,8way,64"]))
@pytest.mark.slow
def test_time_is_that_of_a_naive_model(seed, cache):
    rows, schemes = random_rows(seed, 400), schemes_for(cache)
    processor = {"mispredict_cycles": 0, "tlb_entries": 2}
    for code, data in ((schemes.plain,) * 2, (schemes.signed_code("cbc-mac"), schemes.merkle(3))):
        scheme = Scheme(code, data)
        counts = run(scheme, rows, cache, processor=processor)
        assert counts[Count.CYCLES] == naive_cycles(scheme, rows, cache_shape(cache))


@pytest.mark.parametrize("slots", [1, 4, 32])
def test_unlike_caches_and_a_write_buffer_take_the_time_of_a_naive_queue(slots):
    caches = Caches(cache_shape("512,2way,64"), cache_shape("256,1way,16"))
    rows = [*random_rows(4, 400, 600), (WAIT, 0, 9), *[(WRITE, 64, 4)] * 40, (READ, 4096, 4)]
    now, queue, sets = 0, [0], {}  # when each store leaves the bus
    for kind, address, size in rows:
        shape = caches[kind != FETCH]
        lines = range(address // shape.line, (address + size - 1) // shape.line + 1)
        for line in () if kind == WAIT else lines:
            if sets.setdefault((shape, line % shape.sets), Recent()).touch(line, shape.ways)[0]:
                now = max(now, queue[-1]) + 12 + 2 * (shape.line // 8 - 1)
            while kind == WRITE and sum(end > now for end in queue) == slots:
                now += 1
            if kind == WRITE:
                queue.append(max(now, queue[-1]) + 12)
        now += size if kind == WAIT else 1
    scheme = Scheme(
        schemes_for("512,2way,64").plain, schemes_for("256,1way,16").written_through(slots)
    )
    ideal = Parameters.model_validate({"processor": {"mispredict_cycles": 0, "tlb_cycles": 0}})
    simulator = Simulator(ideal.processor, [(caches, scheme)])
    simulator.feed(accesses(rows))
    counts = simulator.counts()[0, 0]
    assert (counts[Count.CYCLES], counts[Count.BYTES_WRITTEN]) == (now, 4 * (len(queue) - 1))


class NaiveTree:
    """A cache of nodes by (level, index). It also runs the tree, on versions in place of hashes:
    each node that is fetched must be the one that its parent vouches for."""

    def __init__(self, side):
        self.side, self.tree, self.levels = side, side.tree, len(side.tree.climbs) - 1
        self.sets, self.works, self.waiting = defaultdict(OrderedDict), [], []
        self.memory, self.vouched = Counter(), Counter()

    def ways(self, node):
        return self.sets[(node[0] * (2**52 + 1) + node[1]) % self.side.node_sets]

    def climb(self, event, level, index):
        path = [(at, index // self.tree.arity ** (at - level)) for at in range(level, self.levels)]
        absent = list(takewhile(lambda node: node not in self.ways(node), path))
        assert all(self.memory[node] == self.vouched[node] for node in absent)
        self.works.append(getattr(self.tree.climbs[len(absent)], event))
        for node in reversed(path[: len(absent) + 1]):
            ways = self.ways(node)
            ways[node] = ways.pop(node, False)
            if len(ways) > self.side.node_ways:
                victim, dirty = ways.popitem(last=False)
                self.waiting += [victim] * dirty
        if event != "load" and path:
            self.ways(path[0])[path[0]] = True
            self.vouched[path[0]] += 1

    def access(self, event, line):
        self.climb(event, 0, line % 2**52 // self.tree.lines_per_node)
        while self.waiting:
            self.waiting.remove(node := max(self.waiting))
            self.memory[node] = self.vouched[node]
            self.climb("node_store", node[0] + 1, node[1] // self.tree.arity)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize(
    ("cache", "size", "ways"),
    [("256,2way,32", 32, 8), ("256,1way,16", 700, 3), ("512,8way,64", 2048, 1024)],
)
def test_cached_trees_cost_what_a_naive_cache_of_nodes_does(name, cache, size, ways):
    protection = {"node_cache_bytes": size, "node_cache_ways": ways, "protected_bytes": 1 << 14}
    scheme, shape = schemes_for(cache, protection=protection).all[name], cache_shape(cache)
    rows = [(kind, at, 1) for kind, at, _ in random_rows(size, span=40_000) if kind != FETCH]
    naive, lines, now, bus = NaiveTree(scheme.data), defaultdict(Recent), 0, 0
    for kind, address, _ in rows:
        line, naive.works = address // shape.line, []
        held = lines[line % shape.sets]
        oldest = next(iter(held), None)
        missed, dirty = held.touch(line, shape.ways, kind == WRITE)
        for event, which in [("load", line)] * missed + [("store", oldest)] * dirty:
            naive.access(event, which)
        for work in naive.works:
            start = max(now, bus)
            now = start + work.done
            bus = now + work.write_cycles if work.write_cycles else start + work.read_cycles
        now += 1
    counts = run(scheme, rows, cache, processor={"tlb_cycles": 0})
    assert counts[Count.CYCLES] == now
    assert sum(naive.memory.values()) > 100


@pytest.mark.parametrize("name", TREES)
def test_a_climb_runs_from_no_node_absent_to_the_whole_path(name):
    side = PAPER.all[name].data
    hit, *_, whole = side.tree.climbs
    assert whole.load == side.load
    assert whole.store.bytes_read == side.store.bytes_read
    # A line and its tag; or a line and its neighbour, and then a pair of hashes.
    moved = [(work.bytes_read, work.bytes_written) for work in hit]
    assert moved == {"gcm-tree": [(48, 0), (0, 48), (0, 48)]}.get(
        name, [(64, 0), (64, 32), (0, 32)]
    )


@pytest.mark.parametrize(("name", "nodes"), [("gcm-tree", 16 + 4 + 5), ("merkle", 31 + 9)])
def test_a_large_cache_fetches_each_node_once(name, nodes):
    counts = run(PAPER.all[name], [(WRITE, 32 * (at % 64), 4) for at in range(640)])
    assert (counts[Count.DATA_MISSES], counts[Count.NUMBER_MISSES]) == (640, nodes)
    none = schemes_for(protection={"node_cache_bytes": 0}).all[name]
    assert (
        run(none, [(READ, 0, 4), (READ, 32, 4)])[Count.BYTES_READ] == 2 * none.data.load.bytes_read
    )


@pytest.mark.parametrize(("size", "cached"), [(32768, "32k of nodes"), (16, "no nodes")])
def test_a_tree_is_named_with_the_nodes_that_it_caches(size, cached):
    schemes = schemes_for("1k,4way,32", protection={"node_cache_bytes": size})
    assert schemes.all["merkle"].about == f"Merkle tree, {cached} cached"


def test_data_traffic_is_that_of_the_audits_cache():
    rows = [(kind, address % 4096, 1) for kind, address, _ in random_rows(1) if kind != FETCH]
    trace, counts = accesses(rows), run(PAPER.all["unprotected"], rows)
    seen = WriteBackCache(cache_shape("1k,4way,32")).feed(
        trace.addresses.astype(np.int64), trace.kinds
    )
    assert counts[Count.BYTES_READ] == 32 * seen.missed.sum()
    assert counts[Count.BYTES_WRITTEN] == 32 * len(seen.lines) > 0


@pytest.mark.parametrize("name", ["pmac-rbv-double", "signed-data-double", "gcm-tree"])
def test_chunks_change_nothing(name):
    rows = random_rows(2, 9000)
    assert list(run(PAPER.all[name], rows)) == list(run(PAPER.all[name], rows, chunk=37))


@pytest.mark.parametrize("depth", [1, 4, 12, 13, 16])
def test_a_buffer_hides_as_many_cycles_as_it_has_entries(depth):
    loop = [(FETCH, 2 * (at % 16), 2) for at in range(40)] + [(READ, 0, 4)]
    no_jumps = {"mispredict_cycles": 0}
    scheme = Scheme(PAPER.signed_code("pmac", depth), PAPER.plain)
    cycles, base = (
        run(each, loop, processor=no_jumps)[Count.CYCLES]
        for each in (scheme, PAPER.all["unprotected"])
    )
    assert cycles - base == 1 + max(0, 13 - depth)


def test_a_loop_is_mispredicted_as_it_starts_and_ends():
    loop = [(FETCH, 4 * (at % 3), 4) for at in range(30)] + [(FETCH, 12, 4)]
    assert run(PAPER.all["unprotected"], loop)[Count.CYCLES] == 31 + 30 + 18 + 2 * 2


def test_short_instructions_that_share_a_word_are_no_jumps():
    exact = [(FETCH, 2 * (at % 40), 2) for at in range(400)]
    as_dinero = [(FETCH, address & ~3, 4) for _, address, _ in exact]
    cycles = [run(PAPER.unprotected, rows)[Count.CYCLES] for rows in (exact, as_dinero)]
    assert cycles == [400 + 30 + 3 * 18 + 2] * 2


def test_a_double_block_brings_its_other_line():
    counts = run(PAPER.all["pmac-rbv-double"], [(FETCH, 4 * at, 4) for at in range(64)])
    assert (counts[Count.CODE_MISSES], counts[Count.BYTES_READ]) == (4, 4 * 80)


def test_only_pages_that_are_written_have_sequence_numbers():
    scheme = PAPER.all["signed-data"]
    reads = [(READ, 32 * line, 4) for line in range(1, 20)]
    assert run(scheme, reads)[Count.NUMBER_LOOKUPS] == 0
    counts = run(scheme, [(WRITE, 0, 4), *reads])
    assert (counts[Count.NUMBER_LOOKUPS], counts[Count.NUMBER_MISSES]) == (20, 1)
    assert counts[Count.BYTES_READ] == 20 * 48 + 192 + 16  # the page's table, and its root
    assert counts[Count.CYCLES] == 30 + 15 + 71 + 20 * (1 + 31 + 1)


def test_a_larger_number_cache_misses_less():
    rows = random_rows(3, span=8000)
    small, large = (run(PAPER.all[name], rows) for name in ("signed-data", "signed-data-large"))
    assert small[Count.DATA_MISSES] == large[Count.DATA_MISSES]
    assert small[Count.NUMBER_MISSES] > large[Count.NUMBER_MISSES] > 0
