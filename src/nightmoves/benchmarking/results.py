"""The stored result of one run of the grid, and the layout of the output directory."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nightmoves.benchmarking.grid import Row
from nightmoves.core.errors import UsageError
from nightmoves.core.storage import write_text_atomically
from nightmoves.inference.statistics import GroupCounts

RESULT_FORMAT_VERSION = 3
RESULT_FILE = "result.json"


@dataclass(frozen=True)
class RunResult:
    """The field names are the keys of `result.json`."""

    arch: str
    """The name of the row's model."""
    title: str
    condition: str
    split: int
    weights_asked: str | None
    """The value of `--weights`."""
    initial_weights: str
    settings: dict[str, Any]
    train_clips: int
    test_clips: int
    overlapping_clips: int
    """Test clips that share a group or their frames with training clips, and are not scored."""
    top1: float
    top5: float | None
    """None for external predictions without class scores."""
    confusion: dict[str, dict[str, int]]
    failed: list[dict[str, str]]
    cams: dict[str, str]
    """The file names of the activation maps in the run's directory, by clip description."""
    seconds: float
    repeat: int = 0
    """The offset of the run's seed from `--seed`."""
    groups: GroupCounts | None = None
    """None in format 1, whose runs therefore get no interval and no test."""
    listed_clips: dict[str, int] | None = None
    """The lengths of the `train` and `test` lists, if `--available-only` excluded any clip."""
    predictions_file: str | None = None
    """The name of the other tool's file that was scored, or None for a model trained here."""

    @property
    def row(self) -> Row:
        return Row(self.arch, self.condition)

    def get_directory(self, output_directory: Path) -> Path:
        return get_run_directory(output_directory, self.row, self.split, self.repeat)

    def write(self, output_directory: Path) -> None:
        fields = {"format_version": RESULT_FORMAT_VERSION, **asdict(self)}
        path = self.get_directory(output_directory) / RESULT_FILE
        write_text_atomically(path, json.dumps(fields, indent=1))

    @classmethod
    def from_path(cls, path: Path) -> RunResult:
        fields = json.loads(path.read_bytes())
        if fields.pop("format_version") > RESULT_FORMAT_VERSION:
            raise UsageError(f"{path} was written by a newer Nightmoves")
        return cls(**fields)


def read_runs(output_directory: Path) -> list[RunResult]:
    """Return every finished run."""
    paths = sorted(output_directory.glob(f"runs/*/*/*/{RESULT_FILE}"))
    return [RunResult.from_path(path) for path in paths]


def get_directory_name(arch: str) -> str:
    return re.sub(r"[^\w.+-]|^\.", "-", arch)


def get_arch_directory(output_directory: Path, arch: str) -> Path:
    return output_directory / "runs" / get_directory_name(arch)


def get_run_directory(output_directory: Path, row: Row, split: int, repeat: int = 0) -> Path:
    name = f"split{split}-run{repeat + 1}" if repeat else f"split{split}"
    return get_arch_directory(output_directory, row.arch) / row.condition / name
