"""The faults that make a check accept what it should reject.

Random guesses are not enough for a pass. They may be refused twice, for their form and then for
their value, and they miss a comparison that a fault cuts short, which lets a tag be found a byte
at a time. So the accepted guess is spoilt, in all of its bytes and in single ones, and faulted too.
"""

import random
from collections.abc import Iterator

from sidelock.attacks.audit.faults.acceptance import Acceptance, Rejections
from sidelock.attacks.audit.faults.endings import Endings, Test
from sidelock.attacks.audit.faults.findings import Exploit, Tried
from sidelock.attacks.audit.faults.injection import Injector, Inputs
from sidelock.attacks.audit.faults.settings import Condition, Faulting
from sidelock.attacks.audit.results import FaultOutcome, SuccessSource
from sidelock.captures.firmware.emulation.snapshots import End
from sidelock.captures.firmware.emulation.snapshots.layout import RETURNED
from sidelock.captures.firmware.target import PUBLIC, SECRET, Target

_REJECTIONS = 8  # enough to tell a constant result from one that varies
_CHEAP = 50  # with no pass in sight, no input is begun past one part in so many of the budget
_LEFT_OUT = "faults let in the first guesses, so the rest were not tried; raise the budget"
_SAY_IT = "say what success is, with --success"
_UNFORMED = (
    "no accepted call was found, so random guesses may be refused for their form alone; "
    "build a well-formed wrong one in --setup, in place of --public"
)


def _cases(target: Target) -> list[Inputs]:
    """The same whatever the seed, so that one binary has one set of findings."""
    source = random.Random(0)

    def drawn(role: str) -> dict[str, bytes]:
        return {name: source.randbytes(target.buffers[name]) for name in target.named(role)}

    secrets = drawn(SECRET)
    return [Inputs(secrets | drawn(PUBLIC)) for _ in range(_REJECTIONS if target.public else 1)]


def _wrong_guesses(
    cases: list[Inputs], target: Target, accepted: Acceptance | None
) -> Iterator[tuple[Inputs, bool]]:
    """Each with whether it is nearly right. A skipped load is apt to equal zeros."""
    yield cases[0], False
    if zeros := {name: bytes(target.buffers[name]) for name in target.named(PUBLIC)}:
        yield Inputs({**cases[0].buffers, **zeros}), False
    if not accepted:
        yield from ((case, False) for case in cases[1:2])
        return
    size = target.buffers[accepted.buffer]
    yield accepted.spoilt(range(size)), False
    for at in dict.fromkeys([size - 1, 0, size // 2]):
        yield accepted.spoilt([at]), True


def fault_check(injector: Injector, target: Target, asked: Faulting) -> Tried:
    cases, endings = _cases(target), injector.endings
    success: list[Condition] = asked.conditions("success")
    source: SuccessSource = "given"
    is_success = endings.test(success, "`success`")
    first = injector.reference(cases[0])
    rejections, doubt = Rejections(injector, target, cases), None
    accepted = rejections.accepted()
    if success:
        if accepted and not is_success(injector.run(accepted.inputs)):
            signs = " and ".join(map(str, accepted.signs))
            doubt = f"a call that the check accepts has {signs}, which is not the given success"
        elif not (accepted or first.ending == RETURNED or any(c.test == "called" for c in success)):
            doubt = "no call was seen to return, and only then is success read; name a function"
        elif not accepted and target.public:
            doubt = _UNFORMED
    elif accepted:
        success, source = accepted.signs, "accepted call"
    elif sign := rejections.usual_sign():
        success, source = [sign], "convention"
        doubt = f"no accepted call was found, so {sign} was only assumed to be success; {_SAY_IT}"
    else:
        gap = f"no accepted call was found, and nothing marks the call as a check; {_SAY_IT}"
        return Tried(first.instructions, gap=gap)
    if source != "given":
        is_success = endings.test(success, "`success`")
    tried = Tried(first.instructions, success=success, success_from=source, gap=doubt)
    for case, is_near in _wrong_guesses(cases, target, accepted):
        if (
            (tried.exploits or tried.gap or injector.gap)
            and tried.runs
            and injector.spent * _CHEAP > injector.budget
        ):
            tried.gap = tried.gap or _LEFT_OUT  # or a baseline of these findings would make a pass
            break
        right = injector.run(case)
        if is_success(right) or endings.mishap(right) in ("crashed", "hung"):
            continue
        tried.runs += 1
        for fault, end in injector.faults(case):
            injector.outcomes[outcome := _outcome(end, right, endings, is_success)] += 1
            if outcome == "exploitable":
                tried.exploits.append(Exploit(fault, _result(end, endings), is_near))
    if not tried.runs:
        tried.gap = "the call succeeds with no fault, so give it inputs that it rejects"
    elif accepted and endings.mishap(injector.run(accepted.inputs)) == "detected":
        tried.gap = "a call with no fault counts as detected, so no success could be seen"
    return tried


def _outcome(end: End, right: End, endings: Endings, is_success: Test) -> FaultOutcome:
    if end.ending != RETURNED and end[:2] == right[:2]:  # a rejection may itself halt
        return "no_effect"
    if mishap := endings.mishap(end):
        return mishap
    if is_success(end):
        return "exploitable"
    is_same = endings.is_void or endings.result(end) == endings.result(right)
    is_same &= (end.ending, end.watched) == (right.ending, right.watched)
    return "no_effect" if is_same else "harmless"


def _result(end: End, endings: Endings) -> str:
    if end.ending != RETURNED:
        return "reaches success"
    return "returns with success" if endings.is_void else f"returns {end.value:#x}"
