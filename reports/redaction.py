"""Keeping keys out of JUnit and SARIF, which CI systems show to everyone.

A message can quote a key from anywhere: an option, a cell of a leak file, a line of C. It may be
mistyped, or written as bytes with spaces, colons or 0x. So what goes is anything that looks like
one: a long stretch of words that are all but entirely hex digits, Base64 of a key's length, or
bytes as Python prints them.
"""

import re

HIDDEN = "(withheld)"

_WORD = r"(?:0[xX]|\\x|\d*'h)?+(?:[0-9a-fA-F]{2,}+\b|(?=[0-9A-Za-z]*\d)[0-9A-Za-z]++|\d)"
_HEX_WORD = r"(?:0[xX]|\\x)?+[0-9a-fA-F]++"
_GAP = r"""(?:[ ,:_-]{0,2}+|['"]?\.?\s*+[,;|]?\s*+['"-]?)"""
_STRETCH = re.compile(rf"(?<![0-9A-Za-z]){_WORD}(?:{_GAP}{_WORD})*+")
_HEX_STRETCH = re.compile(rf"{_HEX_WORD}(?:{_GAP}{_HEX_WORD})*+")
_DECORATION = re.compile(r"0[xX]|\\x|(?<!\d)\d*'h|[^0-9A-Za-z]")
_ENCODED = re.compile(
    r"(?<![\w+/-])(?:[\w+/-]{22}==|[\w+/-]{43}=)"
    r"""|\bb(['"])(?=.{0,128}?\\x)(?:\\.|(?!\1)[^\\]){8,256}+\1?"""
)
_ROUND_KEY_DIGITS = 12  # DES's; a longer address or count is rare, and has no letter
_KEY_DIGITS = 16
_HEX_SHARE = 0.8  # a typing slip or two, but no list of wires such as L3, R5


def _hide(stretch: re.Match[str]) -> str:
    characters = _DECORATION.sub("", stretch[0])
    digits = re.sub("[^0-9a-fA-F]", "", characters)
    is_mixed = not (digits.isdigit() or digits.isalpha())
    is_long = len(digits) >= (_ROUND_KEY_DIGITS if is_mixed else _KEY_DIGITS)
    if is_long and len(digits) < _HEX_SHARE * len(characters):
        # Other words, as in a file's name, may have joined a key.
        return _HEX_STRETCH.sub(_hide, stretch[0])
    return HIDDEN if is_long else stretch[0]


def without_keys(text: str) -> str:
    return _STRETCH.sub(_hide, _ENCODED.sub(HIDDEN, text))
