"""A loaded model, and its scores for a window or a clip."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from nightmoves.core.arrays import FloatArray
from nightmoves.core.errors import ModelError, UsageError
from nightmoves.core.extras import require_train_extra
from nightmoves.core.labels import FALL, IDLE
from nightmoves.core.parallel import get_core_count
from nightmoves.core.runtime import (
    BUNDLED_DIRECTORY,
    CPU_PROVIDER,
    Provider,
    build_unknown_device_error,
)
from nightmoves.core.storage import StrPath
from nightmoves.inference.backends import Backend, OnnxBackend
from nightmoves.inference.prediction import Recogniser, Scores
from nightmoves.inference.windows import extract_windows
from nightmoves.models.arch import Arch
from nightmoves.models.custom.occlusion import compute_occlusion_map
from nightmoves.models.directory import (
    CARD_FILE,
    GRAPH_FILE,
    read_card,
    resolve_model_directory,
    verify_model_file,
)
from nightmoves.models.motion.config import MotionConfig
from nightmoves.models.registry import get_family
from nightmoves.models.windows import Window
from nightmoves.video.frames import Frame
from nightmoves.video.reader import VideoReader

_TORCH_DEVICES = ("cuda", "mps", "xpu")


@dataclass(frozen=True)
class WindowWeighting:
    """The weights of a clip's windows in its mean. They apply to every model; no card has them."""

    activity_exponent: int = 2
    """Applied to 1 - P(Idle), so that long idle stretches do not outweigh a short action."""
    min_weight: float = 1e-3
    """Added to every weight, so that a clip of idle windows has a mean too."""
    fall_gain: int = 100
    """A fall takes a second, yet should decide the label of a longer clip."""
    fall_exponent: int = 8
    """Applied to P(Fall), so that the start of sitting down, a weak Fall, gains little."""


_WEIGHTING = WindowWeighting()


class Model(Recogniser):
    """A bundled model's name or a model directory, loaded once. Threads can share it.

    A motion model runs on ONNX Runtime, whose execution provider `device` may name. Any other model
    does so if its directory has a graph and `device` is None, and otherwise runs on PyTorch. A
    custom network runs on PyTorch only if `arch` names its code.
    """

    def __init__(
        self, model: StrPath = "default", *, device: str | None = None, arch: Arch | None = None
    ) -> None:
        self.name = str(model)
        self.directory = resolve_model_directory(model)
        self.card = read_card(self.directory)
        self.family = get_family(self.card.architecture, arch)
        self.labels = self.card.labels
        self.trained_on = self.card.trained_on
        self.required_fps = self.family.get_required_fps(self.card)
        self.uses_simulator = self.family.uses_simulator
        self._device = device
        self._arch = arch if self.card.is_custom else None
        self._is_graph_only = self.card.is_custom and arch is None
        provider = Provider.from_device(device) if device else CPU_PROVIDER
        if device and not provider:
            is_torch_device = device.partition(":")[0] in _TORCH_DEVICES
            if self._is_graph_only or not is_torch_device:
                raise build_unknown_device_error(device)
        self.provider = provider or CPU_PROVIDER
        """Runs its graph, and those of the person detector and the pose network."""
        self.backend = self._load_backend() if provider else self._torch_backend

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle by reference: another process loads the directory itself, once."""
        is_bundled = self.directory.parent == BUNDLED_DIRECTORY
        name = self.name if is_bundled else str(self.directory.resolve())
        mtime_ns = (self.directory / CARD_FILE).stat().st_mtime_ns
        return _load_cached_model, (name, self._device, self._arch, mtime_ns)

    @classmethod
    def from_source(cls, model: Model | StrPath, device: str | None = None) -> Model:
        """Load `model`, unless it is loaded already."""
        return model if isinstance(model, Model) else cls(model, device=device)

    def require_motion_config(self) -> MotionConfig:
        """Return the preprocessing of a motion model. No other model can score a tubelet."""
        if not isinstance(config := self.card.preprocessing, MotionConfig):
            raise UsageError(f"scan needs a motion model, and this one is {self.card.architecture}")
        return config

    def extract_windows(self, frames: Iterable[Frame], threads: int = 1) -> Iterator[Window]:
        return extract_windows(_require_frames(frames), self.card, self.provider, threads)

    def compute_probabilities(self, window: Window) -> FloatArray:
        """The calibrated probability of each label, averaged over the window's views."""
        logits = self.backend.compute_logits(window.inputs, window.keypoints).astype(np.float64)
        logits /= self.card.temperature
        if logits.shape[1] != len(self.labels) or not np.isfinite(logits).all():
            raise ModelError(f"{self.directory}: its weights are damaged, or do not match its card")
        exponentials = np.exp(logits - logits.max(1, keepdims=True))
        return (exponentials / exponentials.sum(1, keepdims=True)).mean(0)

    def compute_cam(self, window: Window, label: str) -> FloatArray:
        """The class activation map of `label`, as (times, rows, columns)."""
        label_index = self.labels.index(label)
        if self._is_graph_only:
            return compute_occlusion_map(self.backend.compute_logits, window.inputs[0], label_index)
        backend = self.backend if self.family.is_lightweight else self._torch_backend
        return backend.compute_cam(window, label_index)

    def score_frames(self, frames: Iterable[Frame], threads: int = 1) -> Scores:
        return self.score_windows(self.extract_windows(frames, threads))

    def score_windows(self, windows: Iterable[Window]) -> Scores:
        """The weighted mean of the windows' probabilities."""
        total = np.zeros(len(self.labels))
        has_enough_frames = has_motion = False
        for window in windows:
            probabilities = self.compute_probabilities(window)
            total += probabilities * self._compute_window_weight(window, probabilities)
            has_enough_frames = has_enough_frames or window.has_enough_frames
            has_motion = has_motion or window.has_motion
        return Scores(total / total.sum(), has_enough_frames, has_motion)

    def score_file(self, path: StrPath, threads: int) -> Scores:
        with VideoReader(path, threads=threads, needed_fps=self.required_fps) as video:
            scores = self.score_frames(video, threads)
        has_enough_frames = scores.has_enough_frames and video.has_known_rate
        return replace(scores, has_enough_frames=has_enough_frames, warning=video.warning)

    def _compute_window_weight(self, window: Window, probabilities: FloatArray) -> float:
        """A model without a pose stream is weighted by `Idle` alone, as when it was stored."""
        has_pose = window.keypoints is not None
        if IDLE in self.labels and (window.has_motion or not has_pose):
            activity = 1 - probabilities[self.labels.index(IDLE)]
        else:
            activity = float(window.has_motion)
        weight = activity**_WEIGHTING.activity_exponent + _WEIGHTING.min_weight
        if has_pose and FALL in self.labels:
            fall_probability = probabilities[self.labels.index(FALL)]
            weight *= 1 + _WEIGHTING.fall_gain * fall_probability**_WEIGHTING.fall_exponent
        return weight

    def _load_backend(self) -> Backend:
        """Choose between ONNX Runtime and PyTorch, as the class docstring describes."""
        is_lightweight = self.family.is_lightweight
        has_graph = (self.directory / GRAPH_FILE).exists() or (is_lightweight and not self._device)
        needs_torch = self._arch or (self._device and not (is_lightweight or self._is_graph_only))
        if needs_torch or not has_graph:
            return self._torch_backend
        graph_path = verify_model_file(self.directory, GRAPH_FILE, self.card)
        return OnnxBackend(graph_path, 1 if is_lightweight else get_core_count(), self.provider)

    @cached_property
    def _torch_backend(self) -> Backend:
        require_train_extra(f"running {self.card.architecture} on PyTorch")
        from nightmoves.inference.torch_backend import TorchBackend

        return TorchBackend(self.directory, self.card, self.family, self._device or "auto")


@lru_cache(maxsize=2)
def _load_cached_model(name: str, device: str | None, arch: Arch | None, mtime_ns: int) -> Model:
    """`mtime_ns` is part of the cache key, so that a retrained model is loaded again."""
    return Model(name, device=device, arch=arch)


def _require_frames(frames: Iterable[Frame]) -> Iterator[Frame]:
    frame = None
    for frame in frames:
        yield frame
    if frame is None:
        raise UsageError("the video has no frames")
