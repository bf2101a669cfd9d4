"""Video classifiers from transformers, wrapped to take (batch, 3, frames, height, width)."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from nightmoves.core.errors import ModelError
from nightmoves.core.extras import require_extra

_VIEW_SPAN_FRAMES = 16
"""The span of a view at 15 fps. A model with fewer input frames samples it at a larger interval."""


class VideoClassifier(nn.Module):
    def __init__(self, model: nn.Module, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.model = model
        self.preprocessing = preprocessing

    def forward(self, clips: Tensor) -> Tensor:
        return self.model(clips.transpose(1, 2).contiguous()).logits


def load_video_classifier(name: str, label_count: int, *, pretrained: bool) -> VideoClassifier:
    """`name` is a Hugging Face Hub model or a local directory. Remote code is never run."""
    require_extra("hf", ("transformers",), f"hf:{name}")
    from transformers import AutoConfig, AutoProcessor
    from transformers import AutoModelForVideoClassification as AutoModel

    location = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        config = AutoConfig.from_pretrained(location, trust_remote_code=False)
        if type(config) not in AutoModel._model_mapping:
            raise ModelError(
                f"hf:{name} is a {config.model_type} model, for which transformers has no video "
                "classifier; give it a head in a build function, as examples/xclip.py does"
            )
        config.num_labels = label_count
        processor = AutoProcessor.from_pretrained(location, trust_remote_code=False)
        options: dict[str, Any] = {"trust_remote_code": False, "dtype": "float32"}
        if pretrained:
            model = AutoModel.from_pretrained(
                location, config=config, ignore_mismatched_sizes=True, **options
            )
        else:
            model = AutoModel.from_config(config, **options)
    except ModelError:
        raise
    except Exception as error:  # the hub's client raises many exception types
        raise ModelError(f"hf:{name} or its processor cannot be loaded: {error}") from error
    frame_count = getattr(config, "num_frames", None) or config.frames_per_clip
    preprocessing = {
        "size": config.image_size,
        "frames": frame_count,
        "interval": max(1, _VIEW_SPAN_FRAMES // frame_count),
        **_get_normalization(processor),
    }
    return VideoClassifier(model, preprocessing)


def _get_normalization(processor: Any) -> dict[str, list[float]]:
    """Fold the processor's rescaling and normalisation into a mean and std for inputs in [0, 1]."""
    scale = 255 * (processor.rescale_factor if processor.do_rescale else 1)
    offset = float(processor.do_rescale and getattr(processor, "offset", False))  # used by ViViT
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    return {
        "mean": ((np.full(3, mean) + offset) / scale).tolist(),
        "std": (np.full(3, std) / scale).tolist(),
    }
