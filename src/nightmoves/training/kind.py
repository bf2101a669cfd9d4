"""`kind train`: training KinD on image pairs, which the simulator can provide."""

import zlib
from pathlib import Path

import numpy as np

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.errors import UsageError
from nightmoves.core.extras import require_train_extra
from nightmoves.core.parallel import ProgressCallback, ignore_progress
from nightmoves.core.storage import StrPath, validate_replaceable_directory
from nightmoves.light.kind.enhancer import KIND_CARD
from nightmoves.light.kind.weights import write_kind
from nightmoves.simulation import ACTIONS
from nightmoves.simulation.clips import ClipSpec

DEFAULT_STEPS = 3000
_SCENE_SIZE = (336, 252)
_SCENE_FPS = 2  # only the first frame is used


def train_kind(
    pairs: StrPath | None,
    out: StrPath,
    *,
    steps: int = DEFAULT_STEPS,
    full_width: bool = False,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """`pairs` is a directory with `low/` and `high/`, or None for simulated pairs."""
    if steps < 1 or seed < 0:
        raise UsageError("steps must be at least 1, and the seed at least 0")
    require_train_extra("kind train")
    output_directory = validate_replaceable_directory(out, KIND_CARD, overwrite=overwrite)
    from nightmoves.light.kind.network import NARROW_WIDTHS, OFFICIAL_WIDTHS
    from nightmoves.light.kind.pairs import generate_pairs, read_pairs
    from nightmoves.light.kind.training import fit_kind
    from nightmoves.nn.trainer import open_workspace

    def render_scene(rng: np.random.Generator, index: int) -> UInt8Array:
        spec = ClipSpec(ACTIONS[rng.integers(len(ACTIONS))], seed, index)
        return next(spec.render_images(_SCENE_SIZE, _SCENE_FPS, daylight=True))

    image_pairs = (
        read_pairs(Path(pairs), progress) if pairs else generate_pairs(render_scene, seed, progress)
    )
    widths = OFFICIAL_WIDTHS if full_width else NARROW_WIDTHS
    metadata = {
        "source": "pairs made with the sensor model" if pairs is None else "pairs from a directory",
        "pairs": len(image_pairs),
        "restoration_widths": widths,
        "steps": steps,
        "seed": seed,
    }
    checksums = [zlib.crc32(image.tobytes()) for pair in image_pairs for image in pair]
    with open_workspace(output_directory, (metadata, checksums)) as workspace:
        write_kind(
            fit_kind(image_pairs, widths, steps, seed, device, workspace, progress),
            metadata,
            output_directory,
        )
