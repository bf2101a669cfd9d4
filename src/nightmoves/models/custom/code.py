"""Importing the code that the caller names in `arch`. A model card never triggers an import."""

import copy
import inspect
import os
import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from nightmoves.core.errors import UsageError
from nightmoves.core.storage import compute_digest, compute_file_digest
from nightmoves.models.arch import HUGGING_FACE_PREFIX, Arch, get_arch_name
from nightmoves.models.custom.huggingface import load_video_classifier


def build_custom_network(arch: Arch, label_count: int, *, pretrained: bool = True) -> nn.Module:
    """If `arch` is a module, return a copy, so that training leaves the caller's unchanged."""
    if isinstance(arch, nn.Module):
        return copy.deepcopy(arch)
    if isinstance(arch, str) and arch.startswith(HUGGING_FACE_PREFIX):
        hub_name = arch.removeprefix(HUGGING_FACE_PREFIX)
        return load_video_classifier(hub_name, label_count, pretrained=pretrained)
    build = _import_function(arch) if isinstance(arch, str) else arch
    name = get_arch_name(arch)
    try:
        inspect.signature(build).bind(label_count)
    except TypeError as error:
        raise UsageError(f"{name} must take the number of classes: {error}") from error
    network = build(label_count)
    if not isinstance(network, nn.Module):
        raise UsageError(f"{name} returned {type(network).__name__}, not a torch module")
    return network


def compute_code_revision(arch: Arch) -> str:
    """A digest of the named file's or function's source, or of a module's layers."""
    if isinstance(arch, nn.Module):
        return compute_digest(arch)
    if isinstance(arch, str) and arch.startswith(HUGGING_FACE_PREFIX):
        return compute_digest(get_arch_name(arch))
    with suppress(OSError, TypeError):  # a function defined in a REPL has no source
        definition = _import_module(arch.rpartition(":")[0]) if isinstance(arch, str) else arch
        return compute_digest(inspect.getsource(definition))
    return compute_digest(get_arch_name(arch))


def _import_function(arch: str) -> Callable[..., Any]:
    location, _, name = arch.rpartition(":")
    if not callable(function := getattr(_import_module(location), name, None)):
        raise UsageError(f"--arch: {location} has no function called {name!r}")
    return function


def _import_module(location: str) -> ModuleType:
    """`location` is the path of a .py file or a dotted module name."""
    if location.endswith(".py"):
        if not (path := Path(location).expanduser().resolve()).is_file():
            raise UsageError(f"--arch: {location} does not exist")
        return _execute_file(path, compute_file_digest(path))
    if not all(part.isidentifier() for part in location.split(".")):
        raise UsageError(f"--arch: {location!r} is neither a .py file nor the name of a module")
    try:
        with _prepend_sys_path(Path.cwd()):
            return import_module(location)
    except ModuleNotFoundError as error:
        raise UsageError(f"--arch: {location} cannot be imported: {error}") from error


@cache
def _execute_file(path: Path, content_digest: str) -> ModuleType:
    """Execute `path` once for each `content_digest`, under a unique module name."""
    spec = spec_from_file_location(f"{path.stem}_{compute_digest((path, content_digest))}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    with _prepend_sys_path(path.parent):
        spec.loader.exec_module(module)
    return module


@contextmanager
def _prepend_sys_path(directory: Path) -> Generator[None]:
    """Let the code import sibling modules, as it could when run as a script."""
    sys.path.insert(0, os.fspath(directory))
    try:
        yield
    finally:
        sys.path.remove(os.fspath(directory))
