"""Every kind of report, rebuilt from the kept records of each release and opened in a browser."""

import json
import re
import shutil
from importlib import resources
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import sidelock
from sidelock.reports.html import write_report

KEPT = Path(__file__).parent / "runs"
CASES = sorted(str(path.parent.relative_to(KEPT)) for path in KEPT.glob("*/*/run.json"))
# A browser is slow, so the quick tests open only the newest record of each case.
NEWEST = {Path(case).name: case for case in CASES}.values()
PAGES = [pytest.param(case, marks=() if case in NEWEST else pytest.mark.slow) for case in CASES]
PRINTED_WIDTH, PHONE_WIDTH = 680, 360  # A4 within its margins is 688 pixels wide

# The colour of each case's banner, and what it says.
VERDICTS = {
    "audit-bypassed": ("bad", "Failed: a fault defeats the check"),
    "audit-dump-recovered": ("bad", "Key recovered"),
    "audit-nothing-observed": ("plain", "Passed: nothing observed in these runs"),
    "audit-recovered": ("bad", "Failed: key recovered"),
    "capture": ("plain", "Captured 300 simulated traces"),
    "capture-clipped": ("open", "Captured 100 simulated traces"),
    "check-accepted": ("open", "1 of 1 check ended as expected"),
    "check-error": ("bad", "1 of 4 checks ended as expected"),
    "convert": ("plain", "Wrote des.trs"),
    "cost": ("plain", "What protection costs"),
    "cost-ipsec": ("plain", "What protection costs"),
    "doctor": ("good", "This installation works"),
    "dpa-profiled": ("bad", "Key recovered"),
    "dpa-recovered": ("bad", "Key recovered"),
    "dpa-undecided": ("open", "Undecided"),
    "enabling-sets": ("bad", r"\d+ minimal sets of wires give away the key"),
    "enabling-sets-faults": ("bad", r"\d+ minimal sets of wires give away the key"),
    "examples": ("plain", "Wrote copied"),
    "experiments": ("plain|open", r"The published rules gave the key in \d+ of 10 cases"),
    "export": ("plain", "Wrote leaks.cnf"),
    "forge-forged": ("bad", "Forged: an attack works"),
    "forge-none-found": ("plain", "No attack found within the bound"),
    "forge-pad-reuse": ("bad", "Forged: an attack works"),
    "forge-no-pads": ("plain", "No pad to reuse"),
    "forge-with-claims": ("bad", "Forged: an attack works"),
    "init": ("plain", "Wrote sidelock.toml"),
    "install": ("plain", "Wrote app.slk"),
    "leak": ("plain", "Wrote leaks.json"),
    "prove-bounded": ("open", "Bounded, not proved: 2 of 2 properties"),
    "prove-expected": ("plain", "Each property ended as its manifest expects"),
    "prove-failed": ("bad", "Failed: 3 of 3 properties"),
    "prove-flips": ("bad", "Failed: 1 of 4 properties"),
    "probe-composed": ("good", "Proved: no secret shows"),
    "probe-leakage": ("bad", "Leakage: a secret shows"),
    "probe-proved": ("good", "Proved: no secret shows"),
    "prove-proved": ("good", "Proved: 1 of 1 property"),
    "recover-ambiguous": ("open", "Ambiguous: several keys fit"),
    "recover-faults": ("bad", "Key recovered"),
    "recover-inconsistent": ("open", "Inconsistent: no key fits"),
    "recover-likely": ("bad", "Likely key"),
    "recover-recovered": ("bad", "Key recovered"),
    "recover-undecided": ("open", "Undecided"),
    "report": ("open", "From “forged” to “none found”"),
    "snr": ("plain", r"The greatest SNR is [\d.]+"),
    "tvla-leakage": ("bad", "Leakage detected"),
    "tvla-none-found": ("plain", "No leakage found in these traces"),
}
TIMED_OUT = ("open", "Undecided.*|Nothing was written|The capture is unfinished")

HOSTILE = "<script>ran()</script>\"'></title><img/src=probe.png>$\\x$"
# A user may have a hand in every other text of a record, and in the keys of these tables.
OUR_WORDS = re.compile(
    "command|status|verdict|outcome|expect|expected|layer|basis|stage|match|method|rule"
    "|published_rules|started|step|test"
)
USERS_KEYS = re.compile(
    "aliases|wires|checks|mutants|values|covers|assumes|settings|lines|retries|registers"
)

TOO_WIDE = """[...document.querySelectorAll('html, body, header, .scroll, td, th')]
  .filter(each => each.scrollWidth > each.clientWidth + 1 && !each.matches('.strip'))
  .map(each => each.outerHTML.slice(0, 300))"""
HIDDEN = """[...document.querySelectorAll('details > *')].filter(each => !each.checkVisibility())
  .map(each => each.outerHTML.slice(0, 300))"""
PLOTS = """[...document.images].map(image => {
  const svg = new DOMParser().parseFromString(atob(image.src.split(',')[1]), 'image/svg+xml');
  return {isDrawn: image.naturalWidth > 0, scripts: svg.querySelectorAll('script').length,
          text: svg.documentElement.textContent};
})"""


def record_of(case):
    return json.loads((KEPT / case / "run.json").read_text())


def hostile(value, field=""):
    if isinstance(value, dict):
        prefix = HOSTILE if USERS_KEYS.fullmatch(field) else ""
        return {prefix + name: hostile(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [hostile(inner, "" if isinstance(inner, dict) else field) for inner in value]
    return HOSTILE + value if isinstance(value, str) and not OUR_WORDS.fullmatch(field) else value


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """The kept runs with their reports, moved away from where those were made."""
    home = tmp_path_factory.mktemp("reports")
    shutil.copytree(KEPT, home / "runs")
    runs = [home / "runs" / case for case in CASES]
    sidelock.report(runs, options=sidelock.RunOptions(out=home / "index"))
    return (home / "runs").rename(home / "moved #1 100%")


def test_every_template_has_a_case():
    files = (resources.files("sidelock.reports") / "templates").iterdir()
    commands = {file.name.removesuffix(".html.j2") for file in files if file.is_file()}
    assert commands == {record_of(case)["command"] for case in CASES}


def test_kept_records_hold_no_absolute_path():
    for path in KEPT.rglob("run.json"):
        assert not re.search(r'[" ]/\w+/', path.read_text()), path


@pytest.mark.parametrize("case", CASES)
def test_a_kept_run_is_rebuilt_and_says_if_it_was_simulated(rebuilt, case):
    result = record_of(case)["result"]
    banner = re.search("<header.*</header>", (rebuilt / case / "report.html").read_text(), re.S)[0]
    assert ("were simulated" in banner) == bool(result.get("simulated"))
    assert ("emulated" in banner) == bool(result.get("architecture"))
    assert not re.search(r"\b(safe|secure|clean)\b", banner, re.I)


@pytest.mark.parametrize("case", PAGES)
def test_a_page_shows_its_verdict_offline_and_fits(browser, rebuilt, case):
    assert browser.open(rebuilt / case / "report.html") == []
    tone, words = TIMED_OUT if case.endswith("-timeout") else VERDICTS[Path(case).name]
    assert re.fullmatch(tone, browser.value("document.querySelector('header').classList[1]"))
    assert re.fullmatch(words, browser.value("document.querySelector('h1').innerText"))
    assert all(plot["isDrawn"] for plot in browser.value(PLOTS))
    for link in map(urlsplit, browser.value("[...document.links].map(link => link.href)")):
        if link.fragment:
            assert browser.value(f"!!document.getElementById({unquote(link.fragment)!r})")
        elif not link.path.endswith(".vcd"):  # only the records are kept
            assert link.scheme == "file"
            assert Path(unquote(link.path)).is_file()
    assert_fits(browser)


def assert_fits(browser):
    browser.lay_out("print", PRINTED_WIDTH)
    assert browser.value(TOO_WIDE) == []
    assert browser.value(HIDDEN) == []
    browser.lay_out("screen", PHONE_WIDTH)
    assert browser.value("document.documentElement.scrollWidth") <= PHONE_WIDTH


@pytest.mark.parametrize("case", [page for page in PAGES if "-timeout" not in page.values[0]])
def test_users_text_stays_text_and_fits(browser, tmp_path, case):
    record = hostile(record_of(case))
    write_report(record, tmp_path / "report.html")
    assert browser.open(tmp_path / "report.html") == []
    assert browser.value("document.scripts.length") == 0
    assert HOSTILE in browser.value("document.body.innerText")
    for plot in browser.value(PLOTS):
        assert (plot["isDrawn"], plot["scripts"]) == (True, 0)
        if record["command"] in ("cost", "experiments"):
            assert "<script>ran()</script>" in plot["text"]
    assert_fits(browser)


def test_the_browser_sees_the_faults_that_it_looks_for(browser, tmp_path):
    policy = """<meta http-equiv="Content-Security-Policy" content="default-src 'none'">"""
    faults = f"{HOSTILE} <pre>{'wide ' * 200}</pre> <details><p>folded</p></details>"
    (tmp_path / "faulty.html").write_text(policy + faults)
    assert browser.open(tmp_path / "faulty.html") == [(tmp_path / "probe.png").as_uri()]
    browser.lay_out("print", PRINTED_WIDTH)
    assert browser.value("document.scripts.length") == 1
    assert browser.value(TOO_WIDE)
    assert browser.value(HIDDEN) == ["<p>folded</p>"]
