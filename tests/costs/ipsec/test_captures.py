import gzip
import tracemalloc
from pathlib import Path

import pytest

from capture_files import ETHERNET, block, ip, pcap, pcapng
from sidelock.costs.ipsec.traffic import MAX_PACKET, captured
from sidelock.harness.errors import InputError

pytestmark = pytest.mark.usefixtures("workdir")
PACKETS = [ip(21), ip(100, 1, first=0x47), ip(1500, 2, fragment=0x2000)]


def read(content, most=100, seed=0):
    Path("a.pcap").write_bytes(content)
    return captured(Path("a.pcap"), most, seed)


@pytest.mark.parametrize(
    ("link", "header"),
    [
        (1, ETHERNET.hex() + "0800"),
        (0x24000001, ETHERNET.hex() + "0800"),
        (1, ETHERNET.hex() + "88a8 0001 8100 0002 0800"),
        (1, ETHERNET.hex() + "8847 00010040 00020140"),
        (1, ETHERNET.hex() + "8864 110000010000 0021"),
        (113, "00" * 14 + "0800"),
        (113, "00" * 14 + "8100 0005 0800"),
        (276, "0800" + "00" * 18),
        (0, "02000000"),
        (108, "00000002"),
        (101, ""),
        (228, ""),
    ],
)
def test_each_link_gives_the_packets_without_its_padding(link, header):
    frames = [bytes.fromhex(header) + packet + b"\xff" * 7 for packet in PACKETS]
    assert read(pcap(frames, link)) == (PACKETS, [])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("magic", [0xA1B2C3D4, 0xA1B23C4D])
def test_byte_orders_nanoseconds_and_gzip(order, magic):
    content = pcap(PACKETS, 101, order, magic)
    assert read(content) == read(gzip.compress(content)) == (PACKETS, [])


def test_each_section_and_interface_of_pcapng_has_its_own_link():
    first, second, third = PACKETS
    one = pcapng([(1, first), (0, ETHERNET + b"\x08\0" + second)], (1, 101))
    assert read(one + pcapng([(None, third), (0, first)], (101,), ">")) == ([*PACKETS, first], [])


def test_what_is_left_out_or_filled_in_is_counted():
    packets = [ip(40), ip(200), ip(90, length=0), ip(40, length=41), ip(40, first=0x44), ip(65535)]
    frames = [ETHERNET + b"\x08\0" + packet for packet in packets]
    frames += [ETHERNET + b"\x86\xdd\x60" + bytes(39), ETHERNET + b"\x08\x06" + ip(28), b"", b"x"]
    found = read(pcap(frames, kept=14 + 96)[:-1])
    assert found.packets == [ip(40), ip(200)[:96] + bytes(104), ip(90)]
    assert found.notes == [
        "The capture is cut short after frame 9.",
        "Frames left out of the capture: 2 with a bad or incomplete IPv4 header, "
        f"1 over {MAX_PACKET:,} bytes, 3 not IPv4.",
        "Packets that were captured in part, and are filled with zeros: 1.",
    ]


def test_a_long_capture_is_sampled_evenly_in_flat_memory():
    read(pcap(PACKETS, 101))
    peaks = []
    for count in (300, 3000):
        Path("a.pcap").write_bytes(pcap([ip(1000, mark) for mark in range(count)], 101))
        tracemalloc.start()
        packets, notes = captured(Path("a.pcap"), 100, 0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    marks = [int.from_bytes(packet[4:6]) for packet in packets]
    assert marks == sorted(set(marks)) and 35 < sum(mark < 1500 for mark in marks) < 65
    assert notes == ["Of the capture's 3,000 packets, 100 are drawn at random."]
    assert peaks[1] < 1.2 * peaks[0]


GOOD = pcapng([(0, ip(20))], (101,))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"No.,Time,Source\n", "neither pcap nor pcapng"),
        (pcap([]), "no IPv4 packet"),
        (pcap([])[:9], "no IPv4 packet.*cut short"),
        (pcap(PACKETS, 127), "link type 127 is not read"),
        (pcap(PACKETS, 101) + b"\xff" * 16, "after frame 3: .*over the limit"),
        (GOOD + block(6, bytes(20))[:-1] + b"\1", "after frame 1: .*two lengths differ"),
        (GOOD + block(6, bytes(12) + b"\x09" + bytes(11)), "longer than its block"),
        (pcapng([(1, ip(20))]), "from interface 1"),
        (GOOD + block(1, bytes(8)) * 65_536, "limit of 65,536 interfaces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_packets_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=f"a.pcap: .*{message}"):
        read(content)
