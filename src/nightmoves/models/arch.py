"""The values of `--arch`: a built-in network, or a user's code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

Arch = str | Callable[..., Any]
"""A name, `FILE.py:build`, `package.module:build`, `hf:NAME`, a build function, or a module."""

MOTION_ARCHITECTURE = "motion"
HUGGING_FACE_PREFIX = "hf:"
CUSTOM_PREFIX = "custom:"
"""Marks a custom network in a card's `architecture`. The rest is a name, and is never imported."""


def is_custom(arch: Arch) -> bool:
    return not isinstance(arch, str) or (":" in arch and not arch.startswith("tsn:"))


def get_arch_name(arch: Arch) -> str:
    """The name for tables and cards, without local directory paths."""
    if not isinstance(arch, str):
        return getattr(arch, "__name__", type(arch).__name__)
    if arch.startswith(HUGGING_FACE_PREFIX):
        directory = Path(arch.removeprefix(HUGGING_FACE_PREFIX)).expanduser()
        return HUGGING_FACE_PREFIX + directory.resolve().name if directory.is_dir() else arch
    return Path(arch).name if ".py:" in arch else arch
