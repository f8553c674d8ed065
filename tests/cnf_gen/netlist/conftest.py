import pytest


@pytest.fixture(autouse=True)
def private_cache(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    """Make Yosys really run, and leave the user's cache of netlists alone."""
    monkeypatch.setenv("SIDELOCK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
