"""A stored benchmark must resume in every later version. Never regenerate `stored/`."""

import csv
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

import nightmoves
from nightmoves.benchmarking.runner import GridRunner

STORED = Path(__file__).parents[1] / "stored"


def read_csv_rows(directory):
    return list(csv.DictReader((directory / "results.csv").read_text().splitlines()))


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_benchmark_resumes_with_nothing_to_run_and_the_same_statistics(
    clips_directory, tmp_path, monkeypatch, version
):
    data = shutil.copytree(clips_directory, tmp_path / "data")
    shutil.copytree(STORED / "format1/benchmark/lists", data / "lists")
    out = shutil.copytree(STORED / f"format{version}/benchmark", tmp_path / "out")
    job = out / ".nightmoves-job.json"
    job.write_text(job.read_text().replace('"DATA"', json.dumps(str(data.resolve()))))
    stored = {path.parent: json.loads(path.read_bytes()) for path in out.rglob("result.json")}
    for directory, run in stored.items():
        for filename in run["cams"].values():
            (directory / filename).touch()
    before = read_csv_rows(out)
    (out / "results.csv").unlink()
    monkeypatch.delattr(GridRunner, "execute_run")

    options = {"archs": ["squeezenet3d"], "weights": "none", "size": 32, "epochs": 1, "views": 1}
    source = nightmoves.Data(data, split=1)
    lines = nightmoves.benchmark(source, out, enhancers=["gic"], seeds=2, **options).lines

    read = [asdict(run) | {"format_version": version} for line in lines for run in line.runs]
    assert len(read) == len(stored) == 4
    assert all(any(old.items() <= new.items() for new in read) for old in stored.values())
    assert all(
        old.items() <= new.items() for old, new in zip(before, read_csv_rows(out), strict=True)
    )
