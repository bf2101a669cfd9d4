"""Rebuild the bundled weights: rebuild.py sim | rebuild.py default DATA | rebuild.py kind

DATA holds `arid6/train` and `hmdb`. A run that was stopped resumes from the directory build/.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import nightmoves
from nightmoves.cli.output import show_progress
from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.models.directory import read_card, write_card
from nightmoves.nn.schedule import Hardware
from nightmoves.nn.trainer import LOG_DIRECTORY
from nightmoves.training.config import TrainConfig
from nightmoves.training.default_model import list_default_training_clips
from nightmoves.training.motion.pretraining import plan_pretraining
from nightmoves.training.plan import fit_and_save
from nightmoves.training.train import train_clips

CREDIT = (
    "Real clips are from ARID, by Yuecong Xu, Jianfei Yang, Haozhi Cao, Kezhi Mao, Jianxiong Yin "
    "and Simon See (https://xuyu0010.github.io/arid.html, CC BY 4.0), and from HMDB51 (Kuehne et "
    "al. 2011)."
)
LIMITATIONS = (
    "Drink, Pick, Pour, Push and Wave were tried on one real clip each, which shows little. Fall "
    "was tried on staged falls only, and is no medical alarm. The figures are in docs/results.md."
)
ORIGINS = {
    "sim": "Trained on simulated people only. The simulator was tuned against real clips.",
    "default": "sim, fine-tuned on real Jump, Run, Sit, Stand, Turn, Walk, Fall and Other.",
}


def rebuild_model(name: str, data: str = "") -> None:
    if name not in ("kind", *ORIGINS) or (name == "default") != bool(data):
        sys.exit(__doc__)
    directory = Path("build", name)
    if not directory.exists():  # it exists if an earlier run stopped after training
        with show_progress() as progress:
            if name == "kind":
                nightmoves.train_kind(None, directory, progress=progress)
            elif name == "sim":
                fit_and_save(plan_pretraining(progress), Hardware(), directory, progress)
            else:
                clips = list_default_training_clips(Path(data), Path("build", "darkened"))
                train_clips(clips, [], directory, TrainConfig(), progress)
    install_model(directory, name)
    shutil.rmtree(directory)


def install_model(directory: Path, name: str) -> None:
    if name in ORIGINS:
        write_card(
            replace(read_card(directory), notes=(ORIGINS[name], LIMITATIONS, CREDIT)), directory
        )
    shutil.copytree(
        directory,
        BUNDLED_DIRECTORY / name,
        ignore=shutil.ignore_patterns(LOG_DIRECTORY),
        dirs_exist_ok=True,
    )


if __name__ == "__main__":
    rebuild_model(*sys.argv[1:] or [""])
