import pytest

from sidelock.harness.files import cache


@pytest.fixture(autouse=True)
def private_cache(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    """Make Yosys really run, and leave the user's cache of netlists alone."""
    monkeypatch.setattr(
        cache, "cache_folder", lambda name: tmp_path_factory.getbasetemp() / "cache"
    )
