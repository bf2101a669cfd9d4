"""The protocol for running a network, and its ONNX Runtime backend."""

from pathlib import Path
from typing import Protocol

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import ModelError
from nightmoves.core.runtime import SESSION_LOAD_ERRORS, Provider, create_session
from nightmoves.models.windows import Window


class Backend(Protocol):
    """Both methods may be called from several threads."""

    def compute_logits(self, inputs: FloatArray, keypoints: FloatArray | None = None) -> FloatArray:
        """Return logits of shape (views, labels)."""

    def compute_cam(self, window: Window, label_index: int) -> FloatArray:
        """(times, rows, columns): the label's activation map for the first view."""


class OnnxBackend:
    def __init__(self, graph_path: Path, threads: int, provider: Provider) -> None:
        try:
            self._session = create_session(graph_path, threads, provider)
        except SESSION_LOAD_ERRORS as error:
            raise ModelError(f"{graph_path} is damaged: {error}") from error

    def compute_logits(self, inputs: FloatArray, keypoints: FloatArray | None = None) -> FloatArray:
        return self._run_graph("logits", inputs, keypoints)

    def compute_cam(self, window: Window, label_index: int) -> FloatArray:
        return self._run_graph("cam", window.inputs, window.keypoints)[0, label_index]

    def _run_graph(
        self, output_name: str, inputs: FloatArray, keypoints: FloatArray | None
    ) -> FloatArray:
        feed = {"inputs": inputs} | ({} if keypoints is None else {"keypoints": keypoints})
        return self._session.run([output_name], feed)[0]
