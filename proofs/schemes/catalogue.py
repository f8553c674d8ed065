"""The shipped schemes by name, at the small sizes that the forgery search uses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sidelock.proofs.forge.results import ClaimStatus, DecidedClaim
from sidelock.proofs.schemes.chip import ExtendedChip
from sidelock.proofs.schemes.shipped.bus import GcmBus, SenssBus
from sidelock.proofs.schemes.shipped.gcm_tree import GcmTree, Shape
from sidelock.proofs.schemes.shipped.keystream import Keystream
from sidelock.proofs.schemes.shipped.merkle import Merkle
from sidelock.proofs.schemes.shipped.signed_code import SignedCode
from sidelock.proofs.schemes.shipped.signed_data import REPAIRS, SignedData
from sidelock.proofs.schemes.shipped.toeplitz import RepairedToeplitz, Toeplitz


@dataclass(frozen=True)
class Claims:
    """What Z3 can decide of a scheme besides, for any cipher and memory."""

    wording: dict[str, str]
    """Of each claim, by its name."""
    decide: Callable[[str | None], dict[str, ClaimStatus]]
    """Each claim, for the scheme itself or for a flawed variant of that name."""

    def decided(self) -> list[DecidedClaim]:
        statuses = self.decide(None)
        return [{"name": words, "status": statuses[name]} for name, words in self.wording.items()]


@dataclass(frozen=True)
class Entry:
    build: Callable[..., Any]
    """Takes a chip. Its other parameters, which have defaults, are the scheme's settings."""
    about: str
    depth: int = 5
    """The operations to search, unless the user says."""
    claims: Claims | None = None
    file: Path | None = None


def _gcm_tree(
    chip: ExtendedChip, blocks: int = 1, levels: int = 1, arity: int = 2, counter_bits: int = 2
) -> GcmTree:
    return GcmTree(chip, Shape(blocks, levels, arity, counter_bits))


def _decide_keystream(variant: str | None) -> dict[str, ClaimStatus]:
    from sidelock.proofs.schemes.shipped.keystream_proof import decide_claims, flawed

    return decide_claims(flawed(variant) if variant else Keystream)


_KEYSTREAM_CLAIMS = Claims(
    {
        "reencrypts": (
            "memory ends up as after decrypting and encrypting the line, and no other line changes"
        ),
        "no-read": "re-encryption issues no read",
        "weakness": "a weakness: the old key and the word on the bus give the new keystream",
    },
    _decide_keystream,
)

# One-bit counters overflow within the search's reach, as 16-bit ones do after 65,536 stores.
_SETTINGS = {"numbers_per_word": 2, "number_bits": 1} | dict.fromkeys(REPAIRS, True)
_signed_data: Callable[..., SignedData] = SignedData
_repaired = partial(_signed_data, **_SETTINGS)
_ALL_BUT = "signed data with every repair but one"

CATALOGUE = {
    "gcm-tree": Entry(_gcm_tree, "a counter tree sealed with AES-GCM"),
    "merkle": Entry(Merkle, "a Merkle tree with its root on chip"),
    "store-hash": Entry(partial(Merkle, depth=0), "a hash of each set on chip"),
    "toeplitz": Entry(Toeplitz, "the Toeplitz checker, broken as published"),
    "toeplitz-indexed": Entry(
        partial(Toeplitz, bind_index=True), "the Toeplitz checker with the index bound; broken"
    ),
    "toeplitz-checked": Entry(
        partial(Toeplitz, bind_index=True, check_siblings=True),
        "the Toeplitz checker with the index bound and siblings checked; broken",
    ),
    "toeplitz-repaired": Entry(RepairedToeplitz, "tags masked by index and epoch", depth=6),
    "signed-code": Entry(SignedCode, "static blocks signed with their addresses"),
    "signed-data": Entry(
        SignedData,
        "signed data, broken as published (reading its sequence-number term as having no address)",
        depth=6,
    ),
    "signed-data-unbound": Entry(
        partial(_repaired, lines=2, number_bits=16, bind_numbers=False),
        f"{_ALL_BUT}: the sequence number is XORed on; broken",
        depth=6,
    ),
    "signed-data-xor-roots": Entry(
        partial(_repaired, mac_roots=False), f"{_ALL_BUT}: page roots are only XORed; broken"
    ),
    "signed-data-plain-bits": Entry(
        partial(_repaired, sign_used_bits=False), f"{_ALL_BUT}: used bits are unsigned; broken"
    ),
    "signed-data-wrapping": Entry(
        partial(_repaired, split_counters=False), f"{_ALL_BUT}: sequence numbers wrap; broken"
    ),
    "signed-data-bare-roots": Entry(
        partial(_repaired, numbers_per_word=1, mask_page_roots=False),
        f"{_ALL_BUT}: page roots are unmasked sums; broken by an attack beyond this search",
    ),
    "signed-data-repaired": Entry(_repaired, "signed data with all five repairs", depth=6),
    "bus-gcm": Entry(GcmBus, "AES-GCM with a counter for each direction of each pair", depth=4),
    "bus-gcm-sender-iv": Entry(
        partial(GcmBus, receiver_in_iv=False),
        "the GCM bus with no receiver in its IV and counters that start equal; broken",
    ),
    "bus-senss": Entry(
        SenssBus, "SENSS's masks, with the running CBC-MAC sent bare (our reading); broken"
    ),
    "bus-senss-sealed": Entry(
        partial(SenssBus, seal_chain=True), "SENSS's masks, with the running CBC-MAC encrypted"
    ),
    "keystream": Entry(
        Keystream,
        "re-encryption by an XOR inside memory; forgeable as published, having no integrity",
        claims=_KEYSTREAM_CLAIMS,
    ),
}
