import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from nightmoves.light.statistics import Histograms
from nightmoves.report.canvas import save_png_and_pdf
from nightmoves.report.confusion import plot_confusion_matrix
from nightmoves.report.histograms import plot_histograms
from nightmoves.report.latex import format_latex_table


def test_a_spike_at_zero_does_not_hide_the_rest_of_a_histogram():
    image = np.zeros((100, 100, 3), np.uint8)
    image[:10] = np.arange(1, 101)[:, None]  # 0.1% of the pixels at each level from 1 to 100
    figure = plot_histograms({"dark": Histograms.from_image(image)}, {})
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]
    for axes in figure.axes:
        left, bottom, width, height = map(round, axes.bbox.bounds)
        column = pixels[bottom : bottom + height, left + width // 5]
        assert (column.min(1) < 220).mean() > 0.2


def test_a_confusion_matrix_is_vector_in_pdf(tmp_path):
    figure = plot_confusion_matrix({"A": {"A": 3, "B": 1}, "B": {"A": 0, "B": 2}}, "Title")
    save_png_and_pdf(figure, tmp_path / "v1.5")
    assert (tmp_path / "v1.5.png").read_bytes().startswith(b"\x89PNG")
    content = (tmp_path / "v1.5.pdf").read_bytes()
    assert b"/FontFile2" in content  # embedded TrueType
    assert b"/Subtype /Image" not in content


def test_names_stay_text_in_latex():
    table = format_latex_table(["A", "B"], [[r"\input{x}_%&", "1 ± 2"]], "50%")
    assert r"\textbackslash{}input\{x\}\_\%\& & 1 $\pm$ 2 \\" in table
    assert r"\caption{50\%}" in table
