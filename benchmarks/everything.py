"""Every command and API call, small and ten times as large: everything.py CLIPS [KIND] [WORD...]

CLIPS holds at least 132 clips in class directories. KIND is KinD's official checkpoint directory.
With WORDs, only the commands that begin with a WORD are timed.
"""

import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from enhancer_speed import transcode_baseline, write_sample_video
from measure import (
    NIGHTMOVES_EXECUTABLE,
    decode_video,
    measure_best_times,
    measure_command,
    print_row,
)
from nights import Passage, concatenate_videos, list_encoders, render_passages, write_night_video

import nightmoves
from nightmoves.core.parallel import get_cores_per_job, map_in_order
from nightmoves.video.files import find_videos

SCALES = (1, 10)
TINY_TRAINING_OPTIONS = {"arch": "squeezenet3d", "weights": "none", "size": 32, "epochs": 2}


@dataclass(frozen=True)
class Job:
    command: str
    call: str
    baseline_input: str = ""
    """The name of the input whose decoding time is the baseline."""
    encodes: bool = False
    """Whether the baseline also re-encodes that input."""
    scales: tuple[int, ...] = SCALES


JOBS = (
    Job("predict {clips}", "list(nm.predict_all(clips))", "clips"),
    Job("predict {video}", "nm.predict(find_videos(video)[0])", "video"),
    Job("evaluate {clips} --out {out}", "nm.evaluate(clips, out=out)", "clips"),
    Job("explain {clips} --out {out}.png", "nm.explain(clips, out + '.png')", "clips"),
    Job("scan {night}", "list(nm.scan(night))", "night"),
    Job("scan {night} --out {out}", "list(nm.scan(night, out=out))", "night"),
    Job("track {video}", "list(nm.track(video))", "video"),
    Job("evaluate {table} --events", "nm.evaluate_events(table)", "video"),
    Job("enhance {video} {out}", "nm.enhance_files(video, out)", "video", encodes=True),
    Job(
        "enhance {video}/a.mp4 {out}.png --compare",
        "nm.compare_enhancers(video + '/a.mp4', out + '.png')",
        "video",
    ),
    Job("darken {video} {out}", "nm.darken_files(video, out)", "video", encodes=True),
    Job(
        "darken {video} {out} --mode sensor",
        "nm.darken_files(video, out, 'sensor')",
        "video",
        encodes=True,
    ),
    Job("stats {clips} --out {out}", "nm.stats(clips, out=out)", "clips"),
    Job("dataset check {clips} --out {out}", "nm.check_dataset(clips, out=out)", "clips"),
    Job("dataset split {clips} --out {out}", "nm.split_dataset(clips, out)"),
    Job("dataset build {table} --out {out}", "nm.build_dataset(table, out)", "video", encodes=True),
    Job(
        "dataset skeletons {clips} --out {out}.pkl",
        "nm.export_skeletons(clips, out + '.pkl')",
        "clips",
    ),
    Job("simulate --clips {scale} --out {out}", "nm.simulate(out, clips=scale)"),
    Job("demo --out {out}", "nm.demo(out)", scales=(1,)),
    Job("train {clips} --out {out}", "nm.train(clips, out)", "clips"),
    Job("train --unlabelled {clips} --out {out}", "nm.train(None, out, unlabelled=clips)", "clips"),
    Job("export {model}", "nm.export(model)", scales=(1,)),
    Job(
        "benchmark {clips} --test {test} --arch squeezenet3d --weights none --size 32 --epochs 2 "
        "--out {out}",
        "nm.benchmark(clips, out, test=test, archs=['squeezenet3d'], weights='none', size=32, "
        "epochs=2)",
        "clips",
    ),
    Job("kind train --steps {steps} --out {out}", "nm.train_kind(None, out, steps=steps)"),
    Job("kind import {kind} --out {out}", "nm.import_kind(kind, out)", scales=(1,)),
)
TIMED_CALL = """
import time, nightmoves as nm
from nightmoves.video.files import find_videos
globals().update({inputs!r})
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def make_inputs(source: str, directory: Path, scale: int) -> dict[str, object]:
    """For each unit of scale: 12 clips, 10 s of video in five rows, and 30 s of a 720p night.

    The night video has 2 Mbit/s, and one person walks through it.
    """
    paths = find_videos(source)
    test = paths[1 :: len(paths) // 12][:12]
    other_paths = [path for path in paths if path not in test]
    clips = [other_paths[index * len(other_paths) // (12 * scale)] for index in range(12 * scale)]
    for group, path in enumerate(clips + test):
        label = path.parent.name
        target = directory / ("test" if path in test else "clips") / label / f"{label}_{group}_1"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"{target}{path.suffix}")
    write_sample_video(paths, directory / "video/a.mp4", (320, 240), 300 * scale)
    (directory / "night").mkdir()
    images = render_passages(30, [Passage(20, 3, 4, 7)])
    encoder = list_encoders(2000)["H.264, constant"]
    segment = write_night_video(
        directory.parent / "night.mp4", images, (1280, 720), encoder, clock=True
    )
    concatenate_videos(directory / "night/a.mp4", [segment] * scale)
    rows = (f"video/a.mp4,{2 * n},{2 * n + 2},Walk" for n in range(5 * scale))
    (directory / "table").write_text("\n".join(["video,start,end,label", *rows]))
    names = "clips", "test", "video", "night", "table", "model"
    return {name: str(directory / name) for name in names} | {"scale": scale, "steps": 10 * scale}


def measure_baseline(directory: Path, out: Path, *, encodes: bool) -> float:
    paths = find_videos(directory)
    decode = partial(decode_video, threads=get_cores_per_job(len(paths)))
    job = (
        partial(transcode_baseline, directory, out)
        if encodes
        else lambda: list(map_in_order(decode, paths))
    )
    return measure_best_times({"": job}, rounds=2)[""]


def measure_job(job: Job, inputs: dict[str, object]) -> list[object]:
    """Time the command and the API call, each in a new process and including imports.

    Only the command's time includes starting Python.
    """
    costs = []
    for use_api in (False, True):
        with tempfile.TemporaryDirectory() as temporary_directory:
            arguments = inputs | {"out": str(Path(temporary_directory, "out"))}
            if "{model}" in job.command:
                nightmoves.train(
                    arguments["clips"], arguments["model"], overwrite=True, **TINY_TRAINING_OPTIONS
                )
            words = [word.format(**arguments) for word in job.command.split()]
            script = TIMED_CALL.format(inputs=arguments, call=job.call)
            costs.append(
                measure_command(
                    *(sys.executable, "-c", script) if use_api else (NIGHTMOVES_EXECUTABLE, *words)
                )
            )
    command, seconds = costs[0], float(costs[1].output)
    cells = [
        f"{command.seconds:.2f}",
        f"{seconds:.2f}",
        round(max(cost.megabytes for cost in costs)),
    ]
    if not job.baseline_input:
        return [*cells, "", ""]
    with tempfile.TemporaryDirectory() as temporary_directory:
        baseline_seconds = measure_baseline(
            Path(str(inputs[job.baseline_input])), Path(temporary_directory), encodes=job.encodes
        )
    return [*cells, f"{baseline_seconds:.2f}", f"{seconds / baseline_seconds:.1f}"]


def main(source: str, *words: str) -> None:
    kind, words = (words[0], words[1:]) if words and Path(words[0]).is_dir() else ("", words)
    jobs = [job for job in JOBS if job.command.startswith(words or "")]
    print_row(
        "Command", "Scale", "Command, s", "API, s", "Peak MB", "Baseline, s", "API over baseline"
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["NIGHTMOVES_CACHE"] = str(Path(temporary_directory, "cache"))
        inputs = {
            scale: make_inputs(source, Path(temporary_directory, str(scale)), scale)
            for scale in SCALES
        }
        for job in jobs:
            for scale in job.scales if kind or "{kind}" not in job.command else ():
                title = job.command.replace("{", "").replace("}", "")
                print_row(f"`{title}`", scale, *measure_job(job, inputs[scale] | {"kind": kind}))


if __name__ == "__main__":
    main(*sys.argv[1:])
