"""Reading PyTorch checkpoints without running their code.

`torch.load(weights_only=True)` rejects the format from before PyTorch 1.6, in which most of the
paper's networks were published, so that format is parsed here with an allowlist of globals.
"""

import pickle
from collections import OrderedDict
from io import BufferedReader
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_ZIP_SIGNATURE = b"PK\x03\x04"
_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_STORAGE_HEADER_BYTES = 8  # the element count, as a little-endian int64
_STORAGE_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
_METADATA_GLOBALS = (
    "argparse.Namespace",
    "numpy.dtype",
    "numpy.ndarray",
    "numpy.core.multiarray.scalar",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy._core.multiarray._reconstruct",
)
"""Training scripts store these beside the weights, as in `{"best_prec1": numpy.float64(71.3)}`."""


class ForbiddenGlobalError(Exception):
    """The pickle refers to a class or function that is not on the allowlist."""


class _DiscardedValue:
    """Replaces a value that is not a weight, so that its real constructor never runs."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def load_checkpoint(path: Path) -> object:
    """The stored object, with all tensors on the CPU and NumPy values discarded."""
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
        file.seek(0)
        if not is_zip:
            return _load_legacy_checkpoint(file, path.stat().st_size)
        with torch.serialization.safe_globals([(_DiscardedValue, n) for n in _METADATA_GLOBALS]):
            try:
                return torch.load(file, map_location="cpu", weights_only=True)
            except pickle.UnpicklingError as error:
                raise ForbiddenGlobalError("it contains other objects") from error


def _load_legacy_checkpoint(file: BufferedReader, file_bytes: int) -> object:
    """The file has five pickles, followed by the raw bytes of each storage."""
    storages: dict[str, Tensor] = {}

    def load_pickle() -> Any:
        return _RestrictedUnpickler(file, storages, file_bytes).load()

    if load_pickle() != _LEGACY_MAGIC_NUMBER:
        raise ValueError("it lacks the magic number of a PyTorch checkpoint")
    _version, _system_info, checkpoint, storage_keys = (load_pickle() for _ in range(4))
    if sorted(storage_keys) != sorted(storages):
        raise ValueError("its list of storages does not match its tensors")
    for key in storage_keys:
        storage = storages[key]
        element_count = int.from_bytes(file.read(_STORAGE_HEADER_BYTES), "little")
        read_bytes = file.readinto(storage.view(torch.uint8).numpy())
        if element_count != storage.numel() or read_bytes != storage.nbytes:
            raise ValueError(f"storage {key} is truncated")
    return checkpoint


class _RestrictedUnpickler(pickle.Unpickler):
    """Builds tensors and plain containers. Storages are allocated here and filled by the caller."""

    def __init__(self, file: BufferedReader, storages: dict[str, Tensor], file_bytes: int) -> None:
        super().__init__(file, encoding="latin1")  # Python 2's strings may hold any byte
        self._storages, self._unallocated_bytes = storages, file_bytes

    def find_class(self, module: str, name: str) -> object:
        if module in ("torch", "torch.cuda") and name in _STORAGE_DTYPES:
            return _STORAGE_DTYPES[name]
        match qualified_name := f"{module}.{name}":
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2":
                return lambda storage, offset, size, stride, *_: storage.as_strided(
                    size, stride, storage.storage_offset() + offset
                )
            case "torch._utils._rebuild_parameter":
                return lambda tensor, *_: tensor
            case "collections.OrderedDict" | "collections.Counter":
                return OrderedDict
            case "collections.defaultdict":  # an optimizer's state
                return lambda *_: {}
            case "__builtin__.dict" | "builtins.dict" | "_codecs.encode":
                return _DiscardedValue
            case _ if qualified_name in _METADATA_GLOBALS:
                return _DiscardedValue
        raise ForbiddenGlobalError(f"it refers to {qualified_name}")

    def persistent_load(self, persistent_id: Any) -> Tensor:
        _type_name, dtype, key, _device, element_count, view = persistent_id
        if key not in self._storages:
            self._unallocated_bytes -= element_count * dtype.itemsize
            if self._unallocated_bytes < 0:
                raise ValueError(f"storage {key} is truncated")
            self._storages[key] = torch.empty(element_count, dtype=dtype, device="cpu")
        if view is None:
            return self._storages[key]
        _view_key, offset, length = view
        return self._storages[key].narrow(0, offset, length)
