"""Heatmap overlays and caption bars for RGB images."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from nightmoves.core.arrays import Array, FloatArray, UInt8Array

CAPTION_HEIGHT = 22  # pixels
_CAPTION_BACKGROUND = (20, 20, 24)
_CAPTION_FONT_SIZE = 13  # pixels
_MIN_OPACITY = 0.12  # where the heatmap is 0, so that the image stays visible
_OPACITY_RANGE = 0.45  # added where the heatmap is 1


def overlay_heatmap(image: UInt8Array, heatmap: FloatArray) -> Array:
    """Blend `heatmap`, of shape (height, width) and from 0 to 1, over `image`."""
    levels = np.rint(heatmap * 255).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1]
    opacity = (_MIN_OPACITY + _OPACITY_RANGE * heatmap).astype(np.float32)
    return cv2.blendLinear(np.ascontiguousarray(colours), image, opacity, 1 - opacity)


def render_caption(text: str, width: int) -> Array:
    """Return one line of `text` as a (CAPTION_HEIGHT, width, 3) image."""
    image = Image.new("RGB", (width, CAPTION_HEIGHT), _CAPTION_BACKGROUND)
    font = ImageFont.load_default(_CAPTION_FONT_SIZE)
    ImageDraw.Draw(image).text((5, 3), " ".join(text.split()), "white", font)
    return np.asarray(image)
