import numpy as np
from media import truncate_file

from nightmoves.core import cache


def test_the_cache_respects_its_size_limit_and_evicts_the_least_recently_used(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("NIGHTMOVES_CACHE", str(tmp_path))
    monkeypatch.setenv("NIGHTMOVES_CACHE_GB", "0.002")
    for index in range(60):
        cache.get_or_compute(str(index), lambda: np.zeros(100_000, np.uint8))
        cache.get_or_compute("0", lambda: np.ones(1))
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.val")) <= 2e6
    assert [cache.get_or_compute(key, lambda: np.ones(1)).any() for key in ("0", "59", "1")] == [
        0,
        0,
        1,
    ]


def test_a_damaged_cache_entry_is_computed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTMOVES_CACHE", str(tmp_path))
    cache.get_or_compute("key", lambda: np.zeros(100_000))
    truncate_file(next(tmp_path.rglob("*.val")), 0.5)
    assert cache.get_or_compute("key", lambda: np.ones(1)).all()


def test_the_digest_of_a_package_covers_its_subdirectories(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGE_DIRECTORY", tmp_path)
    (tmp_path / "a/b").mkdir(parents=True)
    digests = set()
    for text in ("one", "two"):
        (tmp_path / "a/b/c.py").write_text(text)
        digests.add(cache.compute_source_digest.__wrapped__("a"))
    assert len(digests) == 2


def test_values_are_still_shared_where_no_directory_is_writable(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NIGHTMOVES_CACHE", str(tmp_path / "file/cache"))
    assert [cache.get_or_compute("key", lambda n=n: n) for n in (1, 2)] == [1, 1]
    assert ["NIGHTMOVES_CACHE" in message for message in caplog.messages] == [True]
