"""Whether faults that single out a key fit a related cipher better than the one that was named.

Late faults show only the last round keys, which any key schedule turns into some key. So the same
faults are attacked briefly as a relative's. One with a shorter key wins if it explains them as
well, and one with a longer key if it explains those and more.
"""

from collections.abc import Iterator
from dataclasses import replace

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.faults.account import account_under
from sidelock.attacks.recovery.methods.faults.peeling import shortlists_from_faults
from sidelock.attacks.recovery.search import Search
from sidelock.attacks.recovery.verdict import FaultAccount
from sidelock.cnf_gen.ciphers import LOOKALIKES, load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.evidence import Evidence, Observation

_MORE_FAULTS = 2  # one useless output may pass for a fault behind a key that is still open


def better_cipher(evidence: Evidence, account: FaultAccount, effort: Effort) -> str | None:
    """`account` is that under the key."""
    has_leftovers = any(group["reason"] == "unexplained" for group in account["set_aside"])
    named = evidence.circuit.name
    is_built_in = named in LOOKALIKES and evidence.circuit is load_cipher(named)
    for name in LOOKALIKES[named] if is_built_in else ():
        other = load_cipher(name)
        is_shorter = len(other.key_variables) < len(evidence.circuit.key_variables)
        # A leak may be what gives the rest of the longer key, and only that cipher has its wire.
        if evidence.has_leaks if is_shorter else not has_leftovers:
            continue
        for theirs, has_key in _accounts(_faults_alone(evidence, other), effort):
            is_as_good = _used(theirs, to_a_byte=True) >= _used(account, to_a_byte=True)
            has_more = len(_used(theirs) - _used(account)) >= _MORE_FAULTS
            if is_as_good and (has_key if is_shorter else has_more):
                return name
    return None


def _faults_alone(evidence: Evidence, circuit: Circuit) -> Evidence:
    def bare(each: Observation) -> Observation:
        output = PLAINTEXT if each.decrypts else CIPHERTEXT
        wires = {name: value for name, value in each.wires.items() if name == output}
        return replace(each, wires=wires, inexact={}, link=None, relations=())

    return Evidence(circuit, [bare(each) for each in evidence.observations if each.faulty])


def _accounts(evidence: Evidence, effort: Effort) -> Iterator[tuple[FaultAccount, bool]]:
    """Of the narrowest search: under each key that it finds, and then where it got stuck."""
    search = Search(evidence, effort, 0)
    assert search.root, "outputs alone rule out no key"
    for found in shortlists_from_faults(search.root, search):
        if search.fault_notes:
            yield search.fault_notes.account, False
            return
        if found and found.keys:
            yield account_under(evidence, found.keys[0]), True


def _used(account: FaultAccount, to_a_byte: bool = False) -> set[tuple[int, int]]:
    groups = (group for group in account["used"] if not to_a_byte or group["byte"] is not None)
    return {(each["observation"], each["index"]) for group in groups for each in group["outputs"]}
