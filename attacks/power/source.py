"""Opening the traces that a task, or a part of one, works on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sidelock.attacks.power.models.counter_mode import FIRST_COUNTER, as_counter_blocks, is_gcm
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.traceset import TraceSet
from sidelock.cnf_gen.ciphers import BUILT_IN, built_in_name, load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.harness.errors import InputError

NAME_A_CIPHER = f"Give `cipher`: {', '.join(BUILT_IN)}, or a .py definition."


@dataclass(frozen=True)
class Reading:
    """The user's options for it. A set that is read `in_groups` always has a `group` array."""

    source: Source
    cipher: str | None = None
    counter: int | None = None
    window: str | None = None
    in_groups: bool = False

    @contextmanager
    def opened(self) -> Iterator[tuple[TraceSet, Circuit | None]]:
        """The traces, and the cipher that the user or the file names. Errors will name the file."""
        from sidelock.attacks.power.assessment.groups import with_groups
        from sidelock.captures.traces.read import open_traces

        source, circuit = self.source, None if self.cipher is None else load_cipher(self.cipher)
        try:
            traces = open_traces(source, len(circuit.wire(PLAINTEXT)) // 8 if circuit else None)
            # A file may name only a built-in cipher: a definition is code.
            if circuit is None and (name := built_in_name(str(traces.metadata.get("cipher")))):
                circuit = load_cipher(name)
            if is_gcm(traces, has_file_of_ivs=bool(source.ivs)):
                counter = FIRST_COUNTER if self.counter is None else self.counter
                traces = as_counter_blocks(traces, counter)
            yield with_groups(traces) if self.in_groups else traces, circuit
        except InputError as error:
            is_of_an_option = (error.place or "").startswith("`")
            raise (error if is_of_an_option else error.at(source.path)) from None
