"""Exit statuses, and the one that each word for a command's outcome earns."""

ACHIEVED, REFUTED, BAD_INPUT, UNDECIDED, INTERRUPTED = 0, 1, 2, 3, 130

_WORDS = {
    ACHIEVED: "recovered likely found proved none_found passed written measured complete ok",
    REFUTED: "inconsistent failed forged leakage",
    BAD_INPUT: "error broken",
}


def exit_for(status: str) -> int:
    """A word that is not listed is never a pass."""
    return next((code for code, words in _WORDS.items() if status in words.split()), UNDECIDED)
