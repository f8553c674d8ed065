from sidelock.harness.files import cache
from sidelock.harness.files.cache import Cache, cached


def test_a_result_is_used_only_while_it_is_whole_and_current(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [cached("c", "a", lambda: b"1"), cached("c", "a", lambda: b"2")] == [b"1", b"1"]
    (path,) = tmp_path.rglob("*.z")
    path.write_bytes(path.read_bytes()[:-1])
    assert [cached("c", "a", lambda: b"3"), cached("c", "b", lambda: b"4")] == [b"3", b"4"]
    monkeypatch.setattr(cache, "VERSION", "99")
    assert cached("c", "a", lambda: b"5") == b"5"


def test_an_entry_under_another_name_is_a_miss(tmp_path):
    Cache(tmp_path).store("aa", b"proved")
    (tmp_path / "aa.z").rename(tmp_path / "bb.z")
    assert Cache(tmp_path).recall("bb") is None
