"""The benchmark's report: a self-contained page, with tables and figures beside it."""

import base64
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from nightmoves.benchmarking import paper
from nightmoves.benchmarking.results import RESULT_FORMAT_VERSION
from nightmoves.benchmarking.summary import RowSummary, Table, build_tables
from nightmoves.core.storage import compute_digest, write_text_atomically
from nightmoves.report.accuracy import plot_accuracies
from nightmoves.report.canvas import save_figure
from nightmoves.report.confusion import plot_confusion_matrix
from nightmoves.report.latex import format_latex_table
from nightmoves.report.pages import render_page
from nightmoves.report.tables import write_csv, write_json

_RUN_COLUMNS = ("arch", "condition", "initial_weights", "split", "test_clips", "top1", "top5")
_SUMMARY_COLUMNS = ("change", "paper_top1", "paper_top5", "seeds", "deviation", "p_value")
_CSV_COLUMNS = (
    *_RUN_COLUMNS, *_SUMMARY_COLUMNS, "low", "high", "change_low", "change_high", "seed",
    "baseline_arch", "listed_test_clips",
)  # fmt: skip
_LATEX_NOTE = (
    "Accuracy in percent, as mean and standard deviation over seeds. Intervals resample the test "
    "groups, and any p is from a paired permutation test over them, without correction."
)


def write_report(
    summaries: list[RowSummary], data_name: str, dataset: str | None, output_directory: Path
) -> Path:
    """Write the page, `results.csv`, `results.json` and the tables. Return the page's path."""
    _write_results_csv(summaries, output_directory / "results.csv")
    lines = [{**asdict(summary.row), **asdict(summary)} for summary in summaries]
    write_json(
        output_directory / "results.json", {"format_version": RESULT_FORMAT_VERSION, "lines": lines}
    )
    tables = build_tables(summaries)
    for table in tables:
        _write_table(table, output_directory / f"table{table.number}")

    runs = [run for summary in summaries for run in summary.runs]
    activation_maps: defaultdict[str, list[str]] = defaultdict(list)
    for run in runs:
        for description, filename in run.cams.items():
            path = run.get_directory(output_directory) / filename
            activation_maps[description].append(_encode_data_url(path))
    page = render_page(
        "benchmarking",
        name=data_name,
        runs=runs,
        tables=tables,
        splits=sorted({run.split for run in runs}),
        dataset=dataset,
        footnotes=paper.FOOTNOTES.get(dataset or "", ()),
        confusion_matrices=[
            _encode_data_url(_write_confusion_matrix(summary, output_directory))
            for summary in summaries
        ],
        activation_maps=activation_maps,
        failures=dict.fromkeys(
            f"{failure['video']}: {failure['error']}" for run in runs for failure in run.failed
        ),
    )
    write_text_atomically(output_directory / "report.html", page)
    return output_directory / "report.html"


def _write_results_csv(summaries: list[RowSummary], path: Path) -> None:
    """One record for each run, followed by one for the mean of its row."""
    records: list[dict[str, object]] = []
    for summary in summaries:
        records += (
            {name: getattr(run, name) for name in _RUN_COLUMNS}
            | {
                "seed": run.settings.get("seed"),
                "listed_test_clips": (run.listed_clips or {}).get("test"),
            }
            for run in summary.runs
        )
        mean: dict[str, object] = {
            **asdict(summary.row),
            **{name: getattr(summary, name) for name in ("top1", "top5", *_SUMMARY_COLUMNS)},
            "initial_weights": summary.runs[0].initial_weights,
            "split": "mean",
            "baseline_arch": summary.baseline and summary.baseline.arch,
        }
        mean["low"], mean["high"] = summary.interval or (None, None)
        mean["change_low"], mean["change_high"] = summary.change_interval or (None, None)
        records.append(mean)
    write_csv(path, [_CSV_COLUMNS, *([*map(record.get, _CSV_COLUMNS)] for record in records)])


def _write_table(table: Table, stem: Path) -> None:
    """Write it as LaTeX, and as a PDF figure."""
    rows = [
        [summary.title, summary.row.condition, *table.format_cells(summary)]
        for summary in table.summaries
    ]
    caption = f"{table.title.capitalize()}. {_LATEX_NOTE}"
    if table.baseline_title:
        caption += f" Changes are relative to {table.baseline_title}."
    latex = format_latex_table(
        ["Model", "Clips", *table.columns], rows, caption, text_column_count=2
    )
    write_text_atomically(stem.with_suffix(".tex"), latex)
    accuracies = [
        (summary.title, summary.row.condition, summary.top1, summary.interval)
        for summary in table.summaries
    ]
    save_figure(plot_accuracies(accuracies), stem.with_suffix(".pdf"))


def _write_confusion_matrix(summary: RowSummary, output_directory: Path) -> Path:
    """Return the path of the PNG, which is drawn only if the matrix has changed."""
    directory = summary.runs[0].get_directory(output_directory).parent
    path = directory / f"confusion-{compute_digest(summary.confusion)}.png"
    if not path.exists():
        for stale_path in directory.glob("confusion-*.png"):
            stale_path.unlink()
        title = f"{summary.title}, {summary.row.condition}"
        figure = plot_confusion_matrix(summary.confusion, title)
        save_figure(figure, directory / "confusion.pdf")
        save_figure(figure, path)
    return path


def _encode_data_url(image_path: Path) -> str:
    subtype = "png" if image_path.suffix == ".png" else "jpeg"
    return f"data:image/{subtype};base64,{base64.b64encode(image_path.read_bytes()).decode()}"
