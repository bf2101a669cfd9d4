"""Creating and saving Matplotlib figures, without pyplot's global state."""

import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from nightmoves.core.arrays import UInt8Array
from nightmoves.core.errors import UsageError
from nightmoves.core.storage import write_atomically

FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".pdf", ".svg")
DEFAULT_FIGURE_SUFFIXES = (".png", ".pdf")
_VECTOR_SUFFIXES = (".pdf", ".svg")
_RASTER_DPI = 110
_EMBEDDED_IMAGE_DPI = 300  # print resolution, for the video frames inside a vector figure
_TRUETYPE_FONTS: Any = {"pdf.fonttype": 42}  # publishers reject the default, Type 3


def create_figure(width_inches: float, height_inches: float) -> Figure:
    return Figure((width_inches, height_inches), dpi=_RASTER_DPI, layout="constrained")


def draw_image(axes: Axes, image: UInt8Array, title: str = "") -> None:
    axes.imshow(image)
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=10)
    axes.spines[:].set_visible(False)


def check_figure_suffix(path: Path) -> None:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise UsageError(f"{path}: a figure's name must end in {', '.join(FIGURE_SUFFIXES)}")


def save_figure(figure: Figure, path: Path) -> None:
    """Save in the format of the suffix of `path`. Users' text is never parsed as mathtext."""
    check_figure_suffix(path)
    for text in figure.findobj(Text):
        text.set_parse_math(text.get_text().startswith("$\\mathdefault"))  # tick labels
    dpi = _EMBEDDED_IMAGE_DPI if path.suffix.lower() in _VECTOR_SUFFIXES else _RASTER_DPI
    with (
        write_atomically(path) as temporary_path,
        warnings.catch_warnings(),
        rc_context(_TRUETYPE_FONTS),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(temporary_path, dpi=dpi)


def save_png_and_pdf(figure: Figure, stem: Path) -> None:
    """Save `figure` as `stem.png` and `stem.pdf`."""
    for suffix in DEFAULT_FIGURE_SUFFIXES:
        save_figure(figure, stem.with_name(stem.name + suffix))
        figure.set_layout_engine("none")  # the first save has already computed the layout
