"""The real training clips of the `default` model."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from nightmoves.core.labels import FALL, OTHER
from nightmoves.core.parallel import map_in_order
from nightmoves.datasets.clips import Clip
from nightmoves.datasets.source import Data
from nightmoves.light.darkening import DARKENING_MODES, darken_files
from nightmoves.training.people.footage import is_training_film

FILM_LABELS = {"walk": "Walk", "run": "Run", "fall_floor": FALL, "hit": OTHER, "shoot_gun": OTHER}


def list_default_training_clips(data_directory: Path, output_directory: Path) -> list[Clip]:
    """The clips of `arid6/train`, and darkened copies of the training films in `hmdb`."""
    films = [
        clip
        for clip in Data(data_directory / "hmdb").list_clips("train")
        if is_training_film(clip.path)
    ]
    return Data(data_directory / "arid6/train").list_clips("train") + darken_film_clips(
        films, output_directory
    )


def darken_film_clips(clips: Iterable[Clip], output_directory: Path) -> list[Clip]:
    """Relabel the clips by `FILM_LABELS`, and darken those not yet in `output_directory`."""

    def darken_clip(clip: Clip) -> Clip:
        path = output_directory / clip.label / clip.path.name
        if not path.exists():
            darken_files(clip.path, path, get_darkening_mode(clip))
        return replace(clip, path=path, label=FILM_LABELS.get(clip.label, clip.label))

    return list(map_in_order(darken_clip, clips))


def get_darkening_mode(clip: Clip) -> str:
    return DARKENING_MODES[zlib.crc32(clip.path.name.encode()) % len(DARKENING_MODES)]
