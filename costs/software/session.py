"""The energy that a client spends to receive some bytes over SSL: handshake, records and radio."""

from collections.abc import Iterator
from itertools import combinations

from sidelock.costs.figures import Sheet, modelled, published, size_name
from sidelock.costs.parameters import Session
from sidelock.costs.software.break_even import Line, cheaper_of

_PARTS = ("handshake", "records", "radio")


def millijoules(session: Session, suite: str, size: int) -> dict[str, float]:
    handshake, cipher, hash_name = session.suite(suite)
    costs = session.ciphers[cipher]
    records = -(-size // session.record_bytes)
    received = session.handshake_received + size + records * session.record_overhead
    return {
        "handshake": session.handshakes[handshake],
        "records": (costs.setup + size * (costs.byte + session.hashes[hash_name])) / 1000,
        "radio": (session.handshake_sent * session.send_uj + received * session.receive_uj) / 1000,
    }


def sheets(session: Session) -> Iterator[Sheet]:
    suites = list(dict.fromkeys(",".join(session.suite(text)) for text in session.suites))
    yield _energies(session, suites)
    if len(suites) > 1:
        yield _break_even(session, suites)


def _energies(session: Session, suites: list[str]) -> Sheet:
    sheet = Sheet(
        "A session's energy, in millijoules",
        ["Suite", "Bytes", "Handshake", "Records", "Radio", "Total", "Handshake, % of computing"],
        "For the client, from the costs under [session] in the parameters. By default those are "
        "the embedded-security study's, measured on a 206 MHz handheld, for algorithms of which "
        "many are now unsafe.",
        "The default radio parameters come from that study's table of bytes, so that column "
        "agrees by construction. Its shares were measured on a whole SSL stack, whose handshake "
        "does much besides the public-key operations that are priced here.",
        leads=True,
    )
    sizes = list(dict.fromkeys(session.sizes))
    totals: dict[str, list[float]] = {}
    for suite in suites:
        totals[suite] = []
        for size in sizes:
            parts, shown = millijoules(session, suite, size), size_name(size)
            totals[suite].append(sum(parts.values()))
            row, computing = f"session.{suite}.{shown}", parts["handshake"] + parts["records"]
            handshake, records, radio = (modelled(f"{row}.{p}", parts[p], "mJ") for p in _PARTS)
            share = 100 * parts["handshake"] / computing if computing else 0
            sheet.add(
                *(suite, shown, handshake, records),
                [radio, published(f"session.radio.{shown}", "mJ")],
                modelled(f"{row}.total", totals[suite][-1], "mJ"),
                [
                    modelled(f"{row}.handshake_share", share, "%"),
                    published(f"session.handshake_share.{shown}", "%"),
                ],
            )
    sheet.draw("Bytes received", "Millijoules", list(map(size_name, sizes)), totals)
    return sheet


def _break_even(session: Session, suites: list[str]) -> Sheet:
    sheet = Sheet(
        "Break-even sizes of suites",
        ["Suites", "Cheaper"],
        "By energy. The radio costs the same for all.",
        "The embedded-security study finds 21 KB between RSA with RC5 and ECC with 3DES. It "
        "prints those ciphers' costs only as a chart; add yours under [session.ciphers].",
    )

    def line(suite: str) -> Line:
        handshake, cipher, hash_name = session.suite(suite)
        costs = session.ciphers[cipher]
        setup = 1000 * session.handshakes[handshake] + costs.setup
        return setup, costs.byte + session.hashes[hash_name]

    for pair in combinations(suites, 2):
        sheet.add(" and ".join(pair), cheaper_of("break_even.session", {s: line(s) for s in pair}))
    return sheet
