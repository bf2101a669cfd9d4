"""Reading and writing still images."""

from pathlib import Path

import cv2
import numpy as np

from nightmoves.core.arrays import Array, UInt8Array
from nightmoves.core.errors import MediaError, UsageError
from nightmoves.core.storage import write_atomically
from nightmoves.video.files import IMAGE_SUFFIXES
from nightmoves.video.frames import convert_to_deep_rgb, convert_to_rgb
from nightmoves.video.reader import MAX_PIXELS


def read_image(path: Path, *, deep: bool = False) -> tuple[Array, UInt8Array | None]:
    """The upright RGB image, and its alpha channel. With `deep`, 16 bits are kept."""
    flags = cv2.IMREAD_COLOR_BGR | cv2.IMREAD_ANYDEPTH
    try:
        data = np.fromfile(path, np.uint8)
        image: Array | None = cv2.imdecode(data, flags) if data.size else None
    except OSError as error:
        raise MediaError.from_os_error(path, error) from error
    except cv2.error:
        image = None
    if image is None:
        raise MediaError(path, "not a readable image")
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise MediaError(path, "it exceeds the limit of 8192×8192 pixels")
    if image.dtype.kind == "f":
        image = np.nan_to_num(image).clip(0, 1)
    elif image.dtype not in (np.uint8, np.uint16):
        raise MediaError(path, f"its pixels are {image.dtype}, not of 8 or 16 bits")
    image = (convert_to_deep_rgb if deep else convert_to_rgb)(image[..., ::-1])
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        bgra = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
        if bgra is not None and bgra.shape == (*image.shape[:2], 4):
            return image, (bgra[..., 3] // (257 if bgra.itemsize == 2 else 1)).astype(np.uint8)
    return image, None


def encode_image(rgb: UInt8Array, suffix: str = ".jpg", alpha: UInt8Array | None = None) -> bytes:
    """Empty if the image does not fit the format."""
    bgra = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    if alpha is not None and suffix not in (".jpg", ".jpeg"):
        bgra = np.dstack([bgra, alpha])
    is_encoded, data = cv2.imencode(suffix, bgra)
    return data.tobytes() if is_encoded else b""


def write_image(path: Path, rgb: UInt8Array, alpha: UInt8Array | None = None) -> None:
    suffix = path.suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise UsageError(f"{path}: an image's name must end in {', '.join(sorted(IMAGE_SUFFIXES))}")
    if not (data := encode_image(rgb, suffix, alpha)):
        raise MediaError(path, f"the image cannot be written as {suffix}")
    try:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(data)
    except OSError as error:
        raise MediaError(path, f"cannot be written: {error.strerror}") from error
