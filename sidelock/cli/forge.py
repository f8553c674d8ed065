from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidelock import Forgery
    from sidelock.api.forge import AttackStep


def forge(found: "Forgery") -> list[str]:
    """Search a protection scheme for a forgery or a reused pad."""
    lines = [f"{found.status}: {found.reason}"]
    if found.about:
        lines.append(f"Scheme: {found.about}")
    if found.replays:
        lines.append("The shortest attack:" if found.shortest else "The shortest attack found:")
        lines += attack_lines(found.attack)
        lines.append(
            "Replayed against real cryptography: it worked under "
            f"{found.replays['accepted']} of {found.replays['trials']} fresh keys."
        )
    if found.bound:
        sizes = ", ".join(f"{name} {size}" for name, size in found.bound.items())
        lines.append(f"Bound searched in full: {sizes}. Nothing is known beyond it.")
        values = (f"{name}={str(value).lower()}" for name, value in found.settings.items())
        lines.append(f"Settings: {', '.join(values) or 'none'}")
        lines += ["The adversary:", *(f"  {power}" for power in found.adversary)]
    lines += (f"Z3, {claim['status']}: {claim['name']}" for claim in found.claims)
    if found.status == "undecided":
        lines.append("This does not show that the scheme is sound.")
    return lines


def attack_lines(attack: list["AttackStep"]) -> list[str]:
    lines = []
    for step in attack:
        lines.append(f"  {step['step']}. {step['call']}")
        lines += (f"       read of {t['place']} <- {t['answer']}" for t in step["tampering"])
    return [*lines, "<place @n> is what step n wrote there; x1, x2, ... are any distinct words."]
