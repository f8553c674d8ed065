import pytest

from sidelock.reports import filters
from sidelock.reports.comparison import differences


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0, "0"),
        (0.012345, "0.0123"),
        (99.94, "99.9"),
        (99.96, "100"),
        (-1234567.8, "-1,234,568"),
        (2.0**60, "1.15e+18"),
        (1e30, "∞"),
        (None, "\N{EN DASH}"),
    ],
)
def test_numbers(value, shown):
    assert filters.number(value) == shown


@pytest.mark.parametrize(
    "word", ["undecided", "bounded", "ambiguous", "inconsistent", "a later status", None]
)
def test_what_is_open_or_unknown_is_never_coloured_as_a_pass(word):
    assert filters.tone(word) == "open"


def test_a_sentence_keeps_its_capitals():
    assert filters.sentence("an AES key") == filters.sentence("An AES key.") == "An AES key."


def test_a_list_that_is_cut_says_so():
    assert filters.listed(["<a>", "b", "c"], 1) == "&lt;a&gt; and 2 more"
    assert filters.listed(["a", "b"], 2) == "a, b"


def test_long_values_show_where_they_differ():
    before, after = ("x" * 900 + word + "y" * 900 for word in ("old", "new"))
    assert filters.excerpt(before, after) == "…" + "x" * 100 + "old" + "y" * 297 + "…"
    assert filters.excerpt([1, 2], None) == "[1, 2]"


def test_a_link_stays_beside_the_report_whatever_its_name():
    assert filters.link("javascript:x/\udcff #?.vcd") == "./javascript%3Ax/%FF%20%23%3F.vcd"


def test_runs_differ_in_their_findings_and_not_in_their_folders():
    def run(folder, *statuses):
        properties = [
            {"design": "d", "name": name, "status": status, "vcd": f"{folder}/{name}.vcd"}
            for name, status in statuses
        ]
        result = {"run": folder, "properties": properties}
        return {"result": result, "parameters": {}, "inputs": [], "seed": 1, "tools": {}}

    before = run("a", ("p", "failed"), ("q", "failed"))
    after = run("b", ("q", "bounded"), ("p", "failed"))
    assert differences(before, after) == [
        {"field": "result.properties[d q].status", "before": "failed", "after": "bounded"}
    ]
