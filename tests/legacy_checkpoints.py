"""Writing checkpoints as Python 2 and PyTorch before 1.6 did."""

import pickle
import struct
from types import SimpleNamespace
from typing import ClassVar
from unittest.mock import patch

import torch


class _Python2Pickler(pickle._Pickler):
    """Python 2 had one type for ASCII text and bytes, and NumPy 1 had `numpy.core`."""

    def save_string(self, value):
        data = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(data)) + data)

    def save_global(self, value, name=None):
        if value.__module__.startswith("numpy._core"):
            self.write(pickle.GLOBAL + f"numpy.core.multiarray\n{value.__name__}\n".encode())
        else:
            super().save_global(value, name)

    dispatch: ClassVar = {**pickle._Pickler.dispatch, str: save_string, bytes: save_string}


def write_legacy_checkpoint(checkpoint, path, *, python2=True, device="cuda:0"):
    """PyTorch's own legacy writer, with the storages tagged as being on `device`."""
    pickler = _Python2Pickler if python2 else pickle.Pickler
    module = SimpleNamespace(__name__="pickle", Pickler=pickler, dump=pickle.dump)
    with patch.object(torch.serialization, "location_tag", lambda _: device):
        torch.save(checkpoint, path, pickle_module=module, _use_new_zipfile_serialization=False)
