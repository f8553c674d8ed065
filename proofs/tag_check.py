"""The shipped tag-check properties: what each claims, assumes and rests on."""

from dataclasses import dataclass

from sidelock.proofs.manifest import Tactic, TagCheck, Transaction


@dataclass(frozen=True)
class TagProperty:
    name: str
    claim: str
    assumptions: list[str]
    needs: list[str]
    tactic: Tactic = "bits"


def properties(spec: TagCheck) -> list[TagProperty]:
    mac = spec.mac
    unit = (
        f"`{mac.instance}` takes one request at a time and reads it when it starts. Its answer"
        f" depends only on one fixed key, `{mac.nonce}` and `{mac.data}`, and its timing on no"
        " secret."
    )
    ideal = (
        f"`{mac.instance}` is ideal while no nonce seals twice: memory cannot guess the tag of a"
        " message that was never sealed. Each reset is followed by a new key."
    )
    secrets = ", ".join(f"`{name}`" for name in spec.secret_inputs) or "no input"
    hidden = "Plaintext, key and expected tag" if mac.result else "Key and expected tag"
    every = [
        TagProperty(
            "soundness",
            "Data released for an address is the last data written there, whatever memory returns.",
            [unit, ideal],
            ["nonce", "secrecy"],
            "words",
        ),
        TagProperty(
            "completeness",
            f"With honest memory there is no alarm, and each request is answered within"
            f" `{spec.answer_within}` cycles.",
            [
                unit,
                "Memory returns what was last written.",
                f"The design waits at most Latency = `{spec.latency}` cycles in a row for memory,"
                f" `{mac.instance}` or the CPU.",
                f"There are at most `{spec.max_writes}` writes.",
            ],
            [],
        ),
        TagProperty(
            "nonce",
            "No nonce seals twice under one key, whatever memory returns.",
            [unit, ideal],
            ["secrecy"],
        ),
        TagProperty(
            "secrecy",
            f"{hidden} reach no outward wire, nor its timing.",
            [
                unit,
                ideal,
                f"Two copies differ in {secrets} and in all that `{mac.instance}` answers, but"
                " agree on ciphertexts, written tags and check outcomes.",
                *([f"Lines with `{mac.public}` hold no secret."] if mac.public else []),
            ],
            ["nonce"],
        ),
        TagProperty(
            "tag_bits",
            "Every tag bit is compared: after a mismatch nothing is released or written.",
            [unit],
            [],
        ),
        TagProperty(
            "alarm",
            "A failed check raises a lasting alarm, under which nothing is released or written.",
            [unit],
            [],
        ),
    ]
    return [each for each in every if each.name not in left_out(spec)]


def left_out(spec: TagCheck) -> list[str]:
    return [*spec.skip, *(["alarm"] if spec.alarm is None else [])]


def transactions(spec: TagCheck, name: str) -> list[Transaction]:
    answer = ["mac_tag", *(["mac_result"] if spec.mac.result else [])]
    rows = {
        "memory answers": ["mem_answers", "mem_read_data", "mem_read_tag"],
        "CPU gets data": ["cpu_gets_data", "cpu_read_data"],
        "CPU writes": ["cpu_writes", "cpu_address", "cpu_write_data"],
        "CPU reads": ["cpu_reads", "cpu_address"],
        "unit seals": ["mac_seals", "mac_nonce", "mac_data"],
        "unit checks": ["mac_opens", "mac_nonce", "mac_data"],
        "unit answers": ["mac_answers", *answer],
        "memory is read": ["mem_reads", "mem_address"],
        "memory is written": ["mem_writes", "mem_address", "mem_write_data", "mem_write_tag"],
        "alarm": ["alarm_rises"],
    }
    if name == "secrecy":
        rows["the copies differ"] = ["copies_differ", "outward", "twin_outward"]
    return [Transaction(name=event, when=when, show=show) for event, (when, *show) in rows.items()]
