"""X-CLIP (Ni et al. 2022), pretrained on Kinetics-400, as a model of your own.

nightmoves train clips --arch examples/xclip.py:build --enhance gic --out xclip
"""

from torch import Tensor, nn
from transformers import AutoProcessor, XCLIPModel

NAME = "microsoft/xclip-base-patch32"


class Head(nn.Module):
    """What is fine-tuned: the projection, the transformer over time, and a new linear layer."""

    def __init__(self, xclip: XCLIPModel, num_classes: int) -> None:
        super().__init__()
        self.projection, self.over_time = xclip.visual_projection, xclip.mit
        self.classifier = nn.Linear(xclip.projection_dim, num_classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.classifier(self.over_time(self.projection(features)).pooler_output)


class XClip(nn.Module):
    cam_layer = "encoder.encoder.layers.11.layer_norm1"

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        xclip = XCLIPModel.from_pretrained(NAME)
        processor = AutoProcessor.from_pretrained(NAME).image_processor
        self.encoder = xclip.vision_model.requires_grad_(False)  # unfreeze it if you have a GPU
        self.head = Head(xclip, num_classes)
        self.preprocessing = {
            "segments": 8,  # one frame from each eighth of the clip, as in its pretraining
            "frames": 1,
            "views": 1,
            "size": 224,
            "mean": processor.image_mean,
            "std": processor.image_std,
        }

    def extract_features(self, clips: Tensor) -> Tensor:
        """From (batch, 3, 8, 224, 224) to (batch, 8, 768)."""
        frames = clips.transpose(1, 2).flatten(0, 1)
        return self.encoder(frames).pooler_output.unflatten(0, (-1, 8))

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.extract_features(clips))

    def as_volume(self, tokens: Tensor) -> Tensor:
        """From a frame's class token and 7×7 patches to (1, channels, frames, 7, 7)."""
        return tokens[:, 1:50].unflatten(1, (7, 7)).permute(3, 0, 1, 2)[None]


def build(num_classes: int) -> nn.Module:
    return XClip(num_classes)
