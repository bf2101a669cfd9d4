"""A size-limited LRU cache in the user's cache directory."""

import atexit
import hashlib
import os
import pickle
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from diskcache import Cache
from platformdirs import user_cache_path

from nightmoves.core.log import logger

DEFAULT_SIZE_LIMIT_GB = 20
_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def get_or_compute[Value](
    key: str, compute: Callable[[], Value], *, should_store: Callable[[], bool] = lambda: True
) -> Value:
    """Return the value cached under `key`, or compute it and cache it if `should_store()`."""
    store = _open_cache(
        os.environ.get("NIGHTMOVES_CACHE"),
        float(os.environ.get("NIGHTMOVES_CACHE_GB") or DEFAULT_SIZE_LIMIT_GB),
    )
    with suppress(KeyError, pickle.UnpicklingError, EOFError):
        return store[key]
    value = compute()
    if should_store():
        store[key] = value
    return value


@cache
def _open_cache(directory: str | None, size_limit_gb: float) -> Cache:
    """Fall back to a temporary cache, deleted at exit, if `directory` is not writable."""
    limits = {"size_limit": size_limit_gb * 1e9, "eviction_policy": "least-recently-used"}
    try:
        return Cache(
            Path(directory or user_cache_path("nightmoves"), "values").expanduser(), **limits
        )
    except (OSError, RuntimeError, sqlite3.OperationalError) as error:
        logger.warning("using a temporary cache (%s); set NIGHTMOVES_CACHE to a directory", error)
        temporary_cache = Cache(**limits)
        atexit.register(shutil.rmtree, temporary_cache.directory, ignore_errors=True)
        return temporary_cache


@cache
def compute_source_digest(*paths: str) -> str:
    """Hash the package's files and directories `paths`, so that a code change invalidates a key."""
    digest = hashlib.sha256()
    for path in (_PACKAGE_DIRECTORY / relative_path for relative_path in paths):
        for file in sorted(path.rglob("*.*")) if path.is_dir() else [path]:
            if "__pycache__" not in file.parts:
                digest.update(file.read_bytes())
    return digest.hexdigest()
