"""The latency that a manifest gives its MAC unit must be the real unit's."""

from pathlib import Path

import pytest
from proofs.edited_example import EXAMPLE, solve
from proofs.tag_check.test_buses import AXI, STREAM, edited

from sidelock.harness.jobs import NoAnswerError
from sidelock.proofs.tag_check import real_unit

pytestmark = pytest.mark.slow

WITH_DONE = Path(__file__).parents[1] / "invariants" / "guards" / "pipelined.toml"
LATE = "does not always answer"


@pytest.mark.parametrize(
    ("manifest", "edits", "status", "reason"),
    [
        (AXI, [("latency = 1", "")], "flawed", f"{LATE} at once"),
        (STREAM, [("latency = 2", "latency = 1")], "flawed", f"{LATE} 1 cycle after"),
        (WITH_DONE, [], "holds", ""),
        (WITH_DONE, [("latency = 3", "latency = 4")], "flawed", f"{LATE} 4 cycles after"),
        (EXAMPLE / "proof.toml", [('done = "done"', "")], "flawed", "give its `latency`"),
        (
            STREAM,
            [("logic [7:0] half;", "logic [7:0] half; absent rounds (.clk);")],
            "holds",
            "`mac` is assumed to answer 2 cycles after its start, since no source has the module",
        ),
    ],
)
def test_latency(tmp_path: Path, manifest, edits, status, reason):
    check = edited(tmp_path, manifest, "nonce", *edits)
    found = solve(next(check.check_meaning()), check, tmp_path)
    assert found.status == status
    assert reason in found.reason if reason else not found.reason


def test_a_search_that_runs_out_of_time_assumes_nothing(tmp_path: Path, monkeypatch):
    monkeypatch.setattr(real_unit, "try_assertions", lambda *_: [(None, 1), (None, 1)])
    check = edited(tmp_path, STREAM, "nonce", ("latency = 2", "latency = 1"))
    with pytest.raises(NoAnswerError, match="not known whether `mac` answers 1 cycle after"):
        solve(next(check.check_meaning()), check, tmp_path)
