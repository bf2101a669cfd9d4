"""`ClipDataset`: labelled clips for the user's own training loop."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from nightmoves.core.errors import DatasetError, UsageError
from nightmoves.core.extras import require_extra
from nightmoves.core.storage import StrPath
from nightmoves.datasets.clips import canonicalize_labels, list_labels
from nightmoves.datasets.source import Data, require_any_clip_file
from nightmoves.light.enhancers import Enhancer
from nightmoves.models.appearance.config import ClipTransform
from nightmoves.models.appearance.transform import Crop, build_view
from nightmoves.training.appearance.loader import ClipLoader

if TYPE_CHECKING:  # the base install has no PyTorch
    from torch import Tensor


class ClipDataset:
    """A PyTorch dataset of (float32 clip of 3 × frames × size × size, index into `labels`).

    With `train`, it reads the training subset of a split, and takes a random run of frames with a
    random crop and mirroring, which follow PyTorch's seed. Otherwise it reads the test subset, and
    takes the middle of each clip. The frames are `interval` apart at `fps`, or with `spread` one
    from each of as many equal parts of the clip.
    """

    def __init__(
        self,
        data: Data | StrPath,
        *,
        train: bool = True,
        frames: int = ClipTransform.frames,
        size: int = ClipTransform.size,
        enhance: str | None = None,
        fps: int = ClipTransform.fps,
        interval: int = ClipTransform.interval,
        spread: bool = False,
        mean: Sequence[float] = ClipTransform.mean,
        std: Sequence[float] = ClipTransform.deviation,
        colour_jitter: bool = False,
        labels: Sequence[str] | None = None,
    ) -> None:
        require_extra("train", ("torch",), "ClipDataset")
        sampling = {"frames": 1, "segments": frames} if spread else {"frames": frames}
        sizes = {"size": size, "short_side": max(size * 9 // 7, ClipTransform.short_side)}
        scaling = {"mean": list(map(float, mean)), "deviation": list(map(float, std))}
        fields = {"fps": fps, "interval": interval, **sampling, **sizes, **scaling}
        try:
            self.transform = msgspec.convert(fields, ClipTransform)
        except msgspec.ValidationError as error:
            raise UsageError(f"ClipDataset: {error}") from error
        listed_clips = Data.from_path(data).list_clips("train" if train else "test")
        require_any_clip_file(listed_clips)
        self.labels = list_labels(listed_clips) if labels is None else tuple(labels)
        self.clips = canonicalize_labels(listed_clips, self.labels)
        if unknown_labels := set(list_labels(self.clips)).difference(self.labels):
            raise DatasetError(
                f"the data has {', '.join(sorted(unknown_labels))}, which `labels` lacks"
            )
        method = None if enhance in (None, "none") else Enhancer(enhance or "").method
        self._load_clip = ClipLoader(
            self.transform, method, memory_bytes=0
        )  # each worker would have its own copy
        self._train, self._colour_jitter = train, colour_jitter

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        import torch

        clip, transform = self.clips[index], self.transform
        frames, position, crop = (
            self._load_clip(clip.source),
            np.array(0.5),
            Crop.from_centre(transform),
        )
        if self._train:
            rng = np.random.default_rng(int(torch.randint(2**62, ())))
            position = rng.random(transform.segments)
            crop = Crop.from_rng(rng, colour_jitter=self._colour_jitter)
        view = build_view(
            frames, transform, transform.get_frame_indices(len(frames.images), position), crop
        )
        return torch.from_numpy(view).contiguous(), self.labels.index(clip.label)
