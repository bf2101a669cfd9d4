"""ONNX Runtime sessions, configured the same way for every graph."""

import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as state

from nightmoves.core.arrays import Array
from nightmoves.core.errors import UsageError

BUNDLED_DIRECTORY = Path(__file__).parents[1] / "bundled"
SESSION_LOAD_ERRORS = (
    state.Fail, state.InvalidArgument, state.InvalidGraph, state.InvalidProtobuf, state.NoSuchFile,
)  # fmt: skip

_PROVIDER_SUFFIX = "ExecutionProvider"
_DEVICE_ALIASES = {"mps": "coreml", "directml": "dml"}
_AUTO_DEVICES = ("cuda", "dml", "cpu")  # in order of preference
_CUDA_PROVIDERS = ("CUDAExecutionProvider", "TensorrtExecutionProvider")
_DIRECTML_PROVIDER = "DmlExecutionProvider"
_LOG_SEVERITY_ERROR = 3

_directml_lock = threading.Lock()
"""DirectML forbids concurrent runs of one session. All sessions share this lock, because ONNX
Runtime's Python binding gives them one allocator, which is not thread-safe either."""


@dataclass(frozen=True)
class Provider:
    """An ONNX Runtime execution provider and the index of its device."""

    name: str = f"CPU{_PROVIDER_SUFFIX}"
    index: int | None = None

    @classmethod
    def from_device(cls, device: str) -> Provider | None:
        """Parse a name such as `cuda:1` or `openvino`. None if no installed provider matches."""
        name, _, index = device.lower().removesuffix(_PROVIDER_SUFFIX.lower()).partition(":")
        installed = list_installed_providers()
        if name == "auto":
            name = next(candidate for candidate in _AUTO_DEVICES if candidate in installed)
        provider_name = installed.get(_DEVICE_ALIASES.get(name, name))
        if not provider_name or (index and not index.isdecimal()):
            return None
        # Preloading redirects stdout, so it must happen before other threads print results.
        _preload_libraries(provider_name)
        return cls(provider_name, int(index) if index else None)


CPU_PROVIDER = Provider()


@dataclass(frozen=True)
class Session:
    """A loaded graph that any thread may run."""

    _session: onnxruntime.InferenceSession
    _lock: AbstractContextManager[object]

    def run(self, output_names: Sequence[str] | None, inputs: Mapping[str, Array]) -> list[Array]:
        """Compute the named outputs, or all outputs if `output_names` is None."""
        with self._lock:
            return self._session.run(output_names, inputs)


def list_installed_providers() -> dict[str, str]:
    """Map short names to provider names. Azure's is omitted, because it runs nothing locally."""
    names = (name for name in onnxruntime.get_available_providers() if "Azure" not in name)
    return {name.removesuffix(_PROVIDER_SUFFIX).lower(): name for name in names}


def build_unknown_device_error(device: str) -> UsageError:
    return UsageError(
        f"ONNX Runtime has no device {device!r} here; use {', '.join(list_installed_providers())} "
        "or auto, or install a build that has it, such as onnxruntime-gpu"
    )


def create_session(path: Path, threads: int, provider: Provider = CPU_PROVIDER) -> Session:
    """Load the graph at `path`. Raises `UsageError` if `provider` does not start."""
    is_directml = provider.name == _DIRECTML_PROVIDER
    _preload_libraries(provider.name)  # a worker process receives `provider` already parsed
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_SEVERITY_ERROR
    options.enable_mem_pattern = not is_directml  # DirectML does not support memory patterns
    # Spinning idle threads would take the cores that decoding needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    provider_options = {} if provider.index is None else {"device_id": provider.index}
    lock = _directml_lock if is_directml else nullcontext()
    message = f"ONNX Runtime cannot start {provider.name}; check its device and drivers"
    try:
        with lock:
            # By default, a provider's error is printed to stdout and the CPU takes over.
            session = onnxruntime.InferenceSession(
                str(path), options, [(provider.name, provider_options)], enable_fallback=False
            )
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"{message} ({error})") from error
    if provider.name not in session.get_providers():  # its library failed to load
        raise UsageError(message)
    return Session(session, lock)


@cache
def get_shared_session(path: Path, provider: Provider) -> Session:
    """One single-threaded session for each graph, which callers run on their own threads."""
    return create_session(path, 1, provider)


@cache
def _preload_libraries(provider_name: str) -> None:
    """Load CUDA and cuDNN from pip's `nvidia-*` packages, which are not on the library path."""
    if provider_name in _CUDA_PROVIDERS:
        with redirect_stdout(sys.stderr):  # it prints diagnostics, and stdout may carry JSON
            onnxruntime.preload_dlls()
