"""Proof results as JUnit XML: one test case for each property."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import Json

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_UNFINISHED: Json = {
    "design": "sidelock",
    "name": "prove",
    "status": "undecided",
    "reason": "the run did not finish",
    "claim": "",
    "layer": "rtl",
    "expected": "proved",
    "passes": False,
    "seconds": 0,
}


def write_junit(properties: Sequence[Json], path: Path, *, unfinished: bool = False) -> None:
    """A case passes exactly when its property alone would let the command exit with 0."""
    cases = [_UNFINISHED] if unfinished else properties
    root = ElementTree.Element("testsuites", name="sidelock prove")
    for design in dict.fromkeys(case["design"] for case in cases):
        suite = _add(root, "testsuite", name=design)
        for case in (case for case in cases if case["design"] == design):
            test = _add(
                suite, "testcase", classname=design, name=case["name"], time=case["seconds"]
            )
            message = ": ".join(filter(None, (case["status"], case["reason"])))
            if case["expected"] != "proved":
                message += f" (the manifest expects {case['expected']})"
            if not case["passes"]:
                mark = "failure" if case["status"] in ("failed", "proved") else "error"
                _add(test, mark, type=case["status"], message=message)
            text = f"{case['claim']}\nlayer: {case['layer']}\n{message}"
            _add(test, "system-out").text = _NOT_XML.sub("?", text)
    for element in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    write_atomic(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    texts = {name: _NOT_XML.sub("?", str(value)) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, texts)
