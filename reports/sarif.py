"""An audit's findings as SARIF 2.1.0, for code scanning. It holds no key."""

import os
from pathlib import Path
from urllib.parse import quote

from sidelock.harness.jobs import Json
from sidelock.harness.version import VERSION

_RULES = {
    "bus": "Secret data is stored where a probe on the memory bus sees it",
    "residue": "Secret data is left in memory or registers",
    "access": "An address or a branch depends on the key or the data",
}
_LISTED_WIRES = 6
_LISTED_SITES = 20


def _message(text: str) -> Json:
    """Brackets would start a link, and braces a placeholder."""
    for character in "\\[]":
        text = text.replace(character, "\\" + character)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _artifact(file: str) -> Json:
    """Relative to the current folder where it can be, as code scanning needs."""
    path = Path(file).absolute()
    if path.is_relative_to(Path.cwd()):
        return {"uri": quote(os.fsencode(path.relative_to(Path.cwd()))), "uriBaseId": "%SRCROOT%"}
    return {"uri": path.as_uri()}


def _location(frame: Json, image: str) -> Json:
    physical: Json = {"artifactLocation": _artifact(frame["file"] or image)}
    if frame["file"] and frame["line"]:
        physical["region"] = {"startLine": frame["line"]}
    location: Json = {"physicalLocation": physical}
    if frame["function"]:
        location["logicalLocations"] = [{"name": frame["function"], "kind": "function"}]
    return location


def _result(finding: Json, verdict: str, image: str) -> Json:
    wires = finding["wires"]
    shown = ", ".join(wires[:_LISTED_WIRES]) + " and more" * (len(wires) > _LISTED_WIRES)
    what = f"shows {shown}" if wires else f"varies with the {finding['depends_on']}"
    text = (
        f"{finding['variable']} {what} to the {finding['observer']} observer "
        f"in {finding['stage']}, whose verdict in emulation is {verdict}. {finding['fix']}"
    )
    others = enumerate(finding["sites"][1:_LISTED_SITES])
    result = {
        "ruleId": finding["observer"],
        "level": "error" if verdict in ("recovered", "bounded") else "warning",
        "message": _message(text),
        "locations": [_location(finding, image)],
        "relatedLocations": [{"id": at, **_location(site, image)} for at, site in others],
        "stacks": [{"frames": [{"location": _location(f, image)} for f in finding["stack"]]}],
        "partialFingerprints": {"sidelock/v1": finding["fingerprint"]},
        "properties": {"verdict": verdict, "stage": finding["stage"], "wires": wires},
    }
    return result | ({"suppressions": [{"kind": "external"}]} if finding["in_baseline"] else {})


def sarif_log(record: Json) -> Json:
    audit, image = record["result"], record["inputs"][0]["path"]
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in _RULES.items()]
    run = {
        "tool": {"driver": {"name": "sidelock", "version": VERSION, "rules": rules}},
        "invocations": [{"executionSuccessful": audit["status"] != "undecided"}],
        "results": [
            _result(finding, observer["stages"][finding["stage"]]["verdict"], image)
            for observer in audit["observers"].values()
            for finding in observer["findings"]
        ],
    }
    return {"version": "2.1.0", "runs": [run]}
