"""What differs between two run records."""

from collections.abc import Iterator
from typing import TypedDict

from sidelock.harness.records import Json

_COMPARED = ("result", "parameters", "inputs", "seed", "tools")
_OWN_PATHS = ("run", "report", "sarif", "junit", "vcd")
_CIRCUMSTANCES = (*_OWN_PATHS, "seconds", "worst_seconds", "cached", "resumed")
_IDENTITIES = (("fingerprint",), ("design", "name"), ("name",), ("path",), ("wires",))


class Difference(TypedDict):
    field: str
    before: object
    after: object


def differences(before: Json, after: Json) -> list[Difference]:
    """Times and the run's own paths are left out. A field that one run lacks is None there."""
    old, new = (flattened({name: run[name] for name in _COMPARED}) for run in (before, after))
    return [
        {"field": field, "before": old.get(field), "after": new.get(field)}
        for field in old | new
        if old.get(field) != new.get(field)
    ]


def flattened(fields: Json) -> Json:
    """Each value under its whole path, such as result.properties[aes sbox].status."""
    return dict(_flat("", fields))


def _flat(path: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            if name not in _CIRCUMSTANCES:
                yield from _flat(f"{path}.{name}".lstrip("."), inner)
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        for label, item in zip(_labels(value), value, strict=True):
            yield from _flat(f"{path}[{label}]", item)
    else:
        yield path, value


def _labels(items: list[Json]) -> list[str]:
    """Entries are matched by what they are about, so that one more does not shift the rest."""
    for fields in _IDENTITIES:
        if all(field in item for item in items for field in fields):
            labels = [" ".join(_words(item[field]) for field in fields) for item in items]
            if len(set(labels)) == len(labels):
                return labels
    return [str(at) for at in range(1, len(items) + 1)]


def _words(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
