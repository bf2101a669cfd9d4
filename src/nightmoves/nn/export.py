"""Writing a network's ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


def export_graph(
    network: nn.Module,
    examples: Sequence[Tensor],
    path: Path,
    outputs: Sequence[str],
    free_axes: Sequence[dict[int, Any]],
    inputs: Sequence[str] = ("inputs",),
) -> None:
    for logger_name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network.eval().to(memory_format=torch.contiguous_format),
            tuple(examples),
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=tuple(free_axes),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    # The exporter records stack traces, and with them the paths of the machine that it ran on.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(path, external_data=False)
