"""What every stored format has in common: a version, which is checked before anything else."""

from sidelock.harness.errors import InputError, quoted


def check_version(found: object, known: int) -> None:
    """Refuse a file of any other version, whose fields may mean something else."""
    text = str(found).strip().removesuffix(".0")
    if text == str(known):
        return
    if text[:1].isdecimal() and text[:1] != "0":
        cause = (
            f"is for a newer sidelock: its format is {quoted(found)}, and this one reads {known}"
        )
        raise InputError(cause, fix="Upgrade sidelock.")
    raise InputError(f"{quoted(found)} is no version of its format", fix=f"Write {known}.")
