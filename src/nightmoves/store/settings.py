"""The model and options with which a source was scanned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nightmoves.core.runtime import BUNDLED_DIRECTORY
from nightmoves.core.storage import compute_file_digest
from nightmoves.models.directory import GRAPH_FILE

if TYPE_CHECKING:
    from nightmoves.inference.model import Model

_MODEL_DIGEST_LENGTH = 10


@dataclass(frozen=True)
class ScanSettings:
    """Stored as JSON under these field names."""

    model: str
    """A bundled model's name, or a model directory's absolute path ("" if it is unknown)."""
    model_digest: str | None = None
    """Of the ONNX graph. None for a bundled model, so that an upgrade rescans nothing."""
    classes: tuple[str, ...] | None = None
    """None for all labels of a bundled model."""
    ignore: tuple[tuple[int, ...], ...] = ()
    """Rectangles as (x, y, width, height), in pixels."""
    fps: float | None = None
    decode: str = "auto"
    rotate: float = 0.0
    """In degrees clockwise."""

    @classmethod
    def from_model(
        cls,
        model: Model,
        classes: Sequence[str],
        *,
        ignore: Iterable[Sequence[int]] = (),
        fps: float | None = None,
        decode: str = "auto",
        rotate: float = 0.0,
    ) -> Self:
        directory = model.directory
        is_bundled = directory.parent == BUNDLED_DIRECTORY
        return cls(
            model=directory.name if is_bundled else str(directory.resolve()),
            model_digest=None if is_bundled else _compute_model_digest(directory),
            classes=None if is_bundled and tuple(classes) == tuple(model.labels) else (*classes,),
            ignore=tuple(tuple(map(int, rectangle)) for rectangle in ignore),
            fps=fps,
            decode=decode,
            rotate=rotate,
        )

    def is_equivalent(self, other: ScanSettings | None) -> bool:
        """Whether both detect the same events. A model directory may have moved."""
        if other is not None and self.model_digest:
            other = replace(other, model=self.model)
        return self == other

    def is_model_available(self) -> bool:
        """Whether `model` is bundled, or its directory still holds the same graph."""
        if self.model_digest is None:
            return True
        directory = Path(self.model)
        has_graph = directory.is_absolute() and (directory / GRAPH_FILE).is_file()
        return has_graph and _compute_model_digest(directory) == self.model_digest


def _compute_model_digest(directory: Path) -> str:
    return compute_file_digest(directory / GRAPH_FILE)[:_MODEL_DIGEST_LENGTH]
