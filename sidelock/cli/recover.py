from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidelock import Recovery

_SHOWN = 20  # numbers of observations: about a line


def recover(found: "Recovery") -> list[str]:
    """Recover the key from leaked intermediate values."""
    lines = [f"{found.status}: {found.key}" if found.key else f"{found.status}: {found.reason}"]
    if found.key:
        lines.append(f"Evidence: {found.reason}.")
    if (fixed := found.fixed) and fixed["bits"]:
        lines.append(f"Fixed: {fixed['bits']} of {fixed['of']} key bits")
        lines += [f"  value {fixed['value']}", f"  mask  {fixed['mask']}"]
    if found.candidates:
        lines.append(f"Keys that fit, for example: {', '.join(found.candidates[:2])}")
    if found.conflict:
        lines.append(f"In conflict: {_observations(found.conflict)}")
    lines += (f"Without observation {number}, a key fits." for number in found.suspects)
    if found.status == "undecided":
        lines.append("This does not show that the key is out of an attacker's reach.")
    if found.advice:
        lines += ["What may decide it:", *(f"  {each['text']}" for each in found.advice)]
    if found.simulated:
        lines.append("The leaks were simulated.")
    return lines


def _observations(numbers: list[int]) -> str:
    shown = ", ".join(map(str, numbers[:_SHOWN])) + (", …" if numbers[_SHOWN:] else "")
    return f"{'observations' if numbers[1:] else 'observation'} {shown}"
