"""A cache's geometry, as the user writes it: `4k,2way,32`."""

from dataclasses import dataclass

from sidelock.captures.firmware.calls import integer, size_in_bytes
from sidelock.harness.errors import InputError, quoted

MAX_CACHE_BYTES = 1 << 20  # more than any microcontroller's
MAX_LINE_BYTES = 256  # the caller's buffers lie this far apart


@dataclass(frozen=True)
class CacheShape:
    size: int
    ways: int
    line: int

    @property
    def sets(self) -> int:
        return self.size // (self.ways * self.line)


def parse_cache(text: str, option: str = "`cache`", limit: int = MAX_CACHE_BYTES) -> CacheShape:
    def refusal(cause: str) -> InputError:
        fix = "Write SIZE,WAYS,LINE, such as 4k,2way,32."
        return InputError(f"{quoted(text)} {cause}", place=option, fix=fix)

    fields = text.lower().split(",")
    if len(fields) != 3:
        raise refusal("does not have three fields")
    size, line = size_in_bytes(fields[0]), size_in_bytes(fields[2])
    ways = integer(fields[1].strip().removesuffix("s").removesuffix("way").rstrip("- "))
    if not size or size > limit:
        raise refusal(f"needs a size of at most {limit >> 10}k")
    if not ways:
        raise refusal("needs at least one way")
    if not line or line.bit_count() != 1 or not 4 <= line <= MAX_LINE_BYTES:
        raise refusal(f"needs a line that is a power of two from 4 to {MAX_LINE_BYTES} bytes")
    shape = CacheShape(size, ways, line)
    if size % (ways * line) or shape.sets.bit_count() != 1:
        raise refusal("needs size / (ways * line), its number of sets, to be a power of two")
    return shape
