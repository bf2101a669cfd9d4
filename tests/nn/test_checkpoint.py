import argparse
import os
from collections import OrderedDict, defaultdict

import numpy as np
import pytest
import torch
from legacy_checkpoints import write_legacy_checkpoint
from torch import nn

from nightmoves.core.errors import ModelError
from nightmoves.nn.weights import read_tensors

WRITERS = {
    "python2": write_legacy_checkpoint,
    "python3": lambda *arguments: write_legacy_checkpoint(*arguments, python2=False, device="cpu"),
    "zip": torch.save,
}


class PickledCall:
    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments

    def __reduce__(self):
        return self.function, self.arguments


def assert_equal_tensors(actual, expected):
    torch.testing.assert_close(actual, dict(expected), rtol=0, atol=0)


@pytest.mark.parametrize("writer", WRITERS)
def test_weights_are_read_from_a_whole_training_checkpoint(tmp_path, writer):
    network = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
    network(torch.randn(4, 3)).sum().backward()
    optimizer.step()
    checkpoint = {
        "epoch": np.int64(200),
        "best_prec1": np.float64(-71.3),  # its bytes are not ASCII
        "class_accuracies": np.array([0.5, 0.25]),
        "arch": "réseau",
        "options": argparse.Namespace(learning_rate=0.1),
        "state_dict": nn.ModuleDict({"module": network}).state_dict(),
        "optimizer": optimizer.state_dict(),
    }
    if writer != "zip":
        checkpoint["optimizer"]["state"] = defaultdict(dict, checkpoint["optimizer"]["state"])
    WRITERS[writer](checkpoint, tmp_path / "weights.pth")
    assert_equal_tensors(read_tensors(tmp_path / "weights.pth"), network.state_dict())


def test_the_fixture_has_python_2_strings_and_cuda_storages(tmp_path):
    write_legacy_checkpoint({"a": torch.ones(1), "b": np.float64(1)}, tmp_path / "weights.pth")
    content = (tmp_path / "weights.pth").read_bytes()
    assert b"T\x06\x00\x00\x00cuda:0" in content
    assert b"numpy.core.multiarray\nscalar" in content


def test_views_parameters_and_every_dtype_keep_their_values(tmp_path):
    base = torch.arange(24.0).view(4, 6)
    dtypes = (torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool)
    tensors = OrderedDict(
        base=base,
        transposed_slice=base[1:, 2:].T,
        scalar=torch.tensor(3),
        empty=torch.zeros(0),
        parameter=nn.Parameter(base + 1),
        **{str(dtype): base.to(dtype) for dtype in dtypes},
    )
    write_legacy_checkpoint(tensors, tmp_path / "weights.pth")
    assert_equal_tensors(read_tensors(tmp_path / "weights.pth"), tensors)


def test_a_tensor_from_before_pytorch_0_4_is_read(tmp_path):
    expected = torch.arange(6.0).view(2, 3)
    tensor = PickledCall(torch._utils._rebuild_tensor, expected._typed_storage(), 0, (2, 3), (3, 1))
    state = PickledCall(OrderedDict, [["weight", tensor]])  # as Python 2 pickled an OrderedDict
    write_legacy_checkpoint(state, tmp_path / "weights.pth")
    assert_equal_tensors(read_tensors(tmp_path / "weights.pth"), {"weight": expected})


@pytest.mark.parametrize("writer", WRITERS)
def test_a_callable_is_refused_and_never_called(tmp_path, writer):
    call = PickledCall(os.mkdir, str(tmp_path / "called"))
    WRITERS[writer]({"state_dict": {"a": torch.ones(1)}, "hook": call}, tmp_path / "weights.pth")
    with pytest.raises(ModelError, match="not a file of plain tensors"):
        read_tensors(tmp_path / "weights.pth")
    assert not (tmp_path / "called").exists()


def test_every_truncation_of_a_legacy_file_is_an_error(tmp_path):
    path = tmp_path / "weights.pth"
    write_legacy_checkpoint({"a": torch.ones(3), "b": torch.ones(2)}, path)
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ModelError, match=r"weights\.pth"):
            read_tensors(path)


def test_a_downloaded_web_page_is_an_error(tmp_path):
    (tmp_path / "weights.pth").write_text("<!DOCTYPE html><title>Quota exceeded</title>")
    with pytest.raises(ModelError, match="not a readable weights file"):
        read_tensors(tmp_path / "weights.pth")
