"""SARIF and JUnit, from the kept records."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

from sidelock.reports.junit import write_checks, write_junit
from sidelock.reports.sarif import checks_log, sarif_log

KEPT = Path(__file__).parent / "runs"
NAME = "<script>]]> & [a link](1) {0} \\ \x1b[31m \udcff é"


def record_of(case):
    """The newest."""
    return json.loads(max(KEPT.glob(f"*/{case}/run.json")).read_text())


def read_message(result):
    """As a SARIF viewer shows it, which would turn anything unescaped into a link or a value."""
    text = result["message"]["text"]
    escapes = r"\\([][\\])|([{}])\2"
    assert not set(re.sub(escapes, "", text)) & set("[]{}\\")
    return re.sub(escapes, lambda match: match[1] or match[2], text)


def test_a_variables_and_a_files_names_stay_text_in_sarif(workdir):
    record = record_of("audit-recovered")
    finding = record["result"]["observers"]["bus"]["findings"][0]
    finding |= {"variable": NAME, "file": "build/../src/a:b #1.c"}
    (run,) = sarif_log(record)["runs"]
    alert = run["results"][0]
    assert read_message(alert).startswith(NAME.replace("\udcff", "?"))
    artifact = alert["locations"][0]["physicalLocation"]["artifactLocation"]
    assert artifact["uri"] == "src/a%3Ab%20%231.c"
    rules = {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert {each["ruleId"] for each in run["results"]} <= rules
    assert record["result"]["observers"]["access"]["key"] not in json.dumps(run)


def test_an_audit_that_was_cut_short_is_no_clean_scan():
    (run,) = sarif_log(record_of("audit-timeout"))["runs"]
    assert (run["results"], run["invocations"]) == ([], [{"executionSuccessful": False}])


def test_a_checks_name_stays_text(workdir):
    checks = record_of("check-error")["result"]["checks"]
    checks[1]["name"] = NAME
    alerts = checks_log(Path("sidelock.toml"), checks, {})["runs"][0]["results"]
    assert [alert["level"] for alert in alerts] == ["error", "warning", "error"]
    assert read_message(alerts[0]).startswith(NAME.replace("\udcff", "?"))
    write_checks(checks, Path("junit.xml"))
    marks = {c.get("name"): c[0].tag for c in ElementTree.parse("junit.xml").iter("testcase")}
    assert marks[re.sub("[\x1b\udcff]", "?", NAME)] == "failure"
    assert sorted(marks.values()) == ["error", "error", "failure", "system-out"]


def test_an_accepted_bound_is_still_named_in_junit(workdir):
    properties = record_of("prove-bounded")["result"]["properties"]
    write_junit([(SimpleNamespace(**each), True) for each in properties], Path("junit.xml"))
    outputs = [each.text for each in ElementTree.parse("junit.xml").iter("system-out")]
    assert ["bounded" in output for output in outputs] == [True, True]


def test_what_fails_the_gate_comes_first_in_sarif():
    record = record_of("audit-recovered")
    for name, observer in record["result"]["observers"].items():
        for finding in observer["findings"]:
            finding |= {"fails": name == "access", "in_baseline": name == "residue"}
    alerts = [(r["ruleId"], r["level"]) for r in sarif_log(record)["runs"][0]["results"]]
    assert (alerts[0], set(alerts[1:])) == (("access", "error"), {("bus", "note")})
