"""Export of the detector and the pose network as the ONNX graphs that `tracking` runs."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from nightmoves.core.storage import write_atomically
from nightmoves.nn.export import export_graph
from nightmoves.tracking.detector import STRIDE
from nightmoves.tracking.pose import CROP_PIXELS
from nightmoves.training.people.detector import DetectorNetwork
from nightmoves.training.people.pose import KeypointDecoder, PoseNetwork


def write_detector(network: DetectorNetwork, path: Path) -> None:
    dynamic_axes = {2: STRIDE * torch.export.Dim("rows"), 3: STRIDE * torch.export.Dim("columns")}
    with write_atomically(path) as temporary_path:
        export_graph(
            network,
            [torch.zeros(1, 1, 160, 224)],
            temporary_path,
            ["xyxy", "confidence"],
            [dynamic_axes],
        )
        _convert_weights_to_float16(temporary_path)


def write_pose(network: PoseNetwork, path: Path) -> None:
    example = torch.zeros(1, 1, CROP_PIXELS, CROP_PIXELS)
    with write_atomically(path) as temporary_path:
        export_graph(KeypointDecoder(network), [example], temporary_path, ["keypoints"], [{}])
        _convert_weights_to_float16(temporary_path)


def _convert_weights_to_float16(path: Path) -> None:
    """Store convolution weights as float16, with casts that ONNX Runtime folds at load time."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 4:
            name = tensor.name
            float16_weights = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(float16_weights, f"{name}.half"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    del model.graph.value_info[:]
    onnx.save(model, path)
