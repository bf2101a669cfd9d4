"""Initialisation of the pose network from BlazePose's published weights."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nightmoves.training.people.layers import ConvNorm
from nightmoves.training.people.pose import PoseNetwork

_GRAPH_IN_WHEEL = "mediapipe/modules/pose_landmark/pose_landmark_full.tflite"
_HEATMAP_TENSOR_NAME = b"Identity_3"
# Map a standardised crop to BlazePose's input range of 0 to 1.
_INPUT_MEAN = 0.45
_INPUT_STD = 0.2


@torch.no_grad()
def load_blazepose(network: PoseNetwork, wheel_path: Path, crops: Tensor) -> None:
    """Copy BlazePose's weights to the backbone, and calibrate its batch norms on `crops`."""
    with zipfile.ZipFile(wheel_path) as archive:
        (weight, bias), *layers = _read_convolutions(archive.read(_GRAPH_IN_WHEEL))
    layers.insert(0, (_INPUT_STD * weight.sum(1, True), bias + _INPUT_MEAN * weight.sum((1, 2, 3))))
    hooks = []
    for block in network.backbone.modules():
        if isinstance(block, ConvNorm):
            convolution, norm, _ = block
            shapes = [weight.shape for weight, _ in layers]
            weight, bias = layers.pop(shapes.index(convolution.get_parameter("weight").shape))
            hooks.append(_split_folded_batch_norm(convolution, norm, weight, bias))
    network.eval()(crops)
    for hook in hooks:
        hook.remove()


def _split_folded_batch_norm(convolution: Any, norm: Any, weight: Tensor, bias: Tensor) -> Any:
    """Split a layer into unit-norm filters and a batch norm, and return the calibration hook.

    The published layers have their batch norms folded in, and diverge at a useful learning rate.
    """
    filter_norms = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
    convolution.weight.copy_(weight / filter_norms[:, None, None, None])

    def calibrate_norm(_: nn.Module, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)
        norm.weight.copy_(filter_norms * (variance + norm.eps).sqrt())
        norm.bias.copy_(filter_norms * mean + bias)

    return norm.register_forward_pre_hook(calibrate_norm)


def _read_convolutions(flatbuffer: bytes) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the weights and biases upstream of the heatmaps, in order and in PyTorch's layout."""
    import tflite

    model = tflite.Model.GetRootAs(flatbuffer)
    graph = model.Subgraphs(0)
    operators = [graph.Operators(index) for index in range(graph.OperatorsLength())]
    producers = {operator.Outputs(0): operator for operator in operators}
    required_tensors = {
        index
        for index in graph.OutputsAsNumpy()
        if graph.Tensors(index).Name() == _HEATMAP_TENSOR_NAME
    }
    for operator in reversed(operators):
        if operator.Outputs(0) in required_tensors:
            required_tensors.update(operator.InputsAsNumpy())

    def read_tensor(tensor_index: int) -> Tensor:
        stored = graph.Tensors(producers[tensor_index].Inputs(0))
        values = model.Buffers(stored.Buffer()).DataAsNumpy().view(np.float16)
        return torch.from_numpy(values.reshape(stored.ShapeAsNumpy()).astype(np.float32))

    layouts = {"CONV_2D": (0, 3, 1, 2), "DEPTHWISE_CONV_2D": (3, 0, 1, 2)}
    for operator in operators:
        operator_name = tflite.opcode2name(
            model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        )
        if operator_name in layouts and operator.Outputs(0) in required_tensors:
            weight = read_tensor(operator.Inputs(1))
            bias = read_tensor(operator.Inputs(2))
            yield weight.permute(layouts[operator_name]), bias
