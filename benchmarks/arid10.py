"""The paper's benchmark on ten classes of ARID, with I3D and its published Kinetics weights.

    python benchmarks/arid10.py arid10 weights out [grid] [accuracy] [confusion] [cam]

`arid10` has the directories `train` and `test`. `grid` trains and tests the models, and resumes.
The other steps print the tables of docs/results.md from its output.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from arid10_settings import INPUT_OPTIONS
from measure import print_row

import nightmoves
from nightmoves.benchmarking.results import read_runs
from nightmoves.benchmarking.summary import summarize_runs
from nightmoves.core.cache import get_or_compute
from nightmoves.core.storage import compute_file_digest
from nightmoves.inference.cam import compute_activations
from nightmoves.inference.statistics import count_by_group, run_paired_test

TRAINING_OPTIONS = {"freeze": "Mixed_5b", "epochs": 6, "learning_rate": 1e-3}
"""The best candidate of arid10_settings.py."""
ENHANCERS = ("gic", "he", "lime", "bimef", "kind", "auto")
CAM_CLIP_STEP = 4  # every fourth test clip
DETECTOR = "facebook/detr-resnet-50"
DETECTOR_SIZE = {"shortest_edge": 360, "longest_edge": 640}
MIN_PERSON_SCORE = 0.9


def run_grid(arguments):
    for arch, enhancers in (("i3d", ENHANCERS), ("i3d-ts", ())):
        nightmoves.benchmark(
            arguments.data / "train",
            arguments.out,
            test=arguments.data / "test",
            archs=[arch],
            enhancers=enhancers,
            weights=arguments.weights,
            baseline="i3d",
            **INPUT_OPTIONS,
            **TRAINING_OPTIONS,
        )


def read_summaries(arguments):
    """Return the summaries by row name, beginning with I3D-RGB on raw clips."""
    summaries = summarize_runs(read_runs(arguments.out), None, "i3d")
    summaries.sort(key=lambda summary: summary.row.arch)
    return {f"{summary.title}, {summary.row.condition}": summary for summary in summaries}


def print_accuracies(arguments):
    print_row("Row", "Clips", "Top-1", "95% interval", "Top-5", "Change", "p", "Its interval")
    for name, summary in read_summaries(arguments).items():
        bounds = (f"{100 * bound:+.1f}" for bound in summary.change_interval or ())
        print_row(name, *summary.format_cells(), " to ".join(bounds))


def print_confusions(arguments):
    for name, summary in read_summaries(arguments).items():
        print_row(name, *summary.confusion)
        for label, counts in summary.confusion.items():
            print_row(label, *counts.values())


def label_people(paths):
    """Return {path: (time, mask)}: the top-scoring person's box in the brightened middle frame."""
    from PIL import Image
    from transformers import pipeline

    detector, labels = pipeline("object-detection", DETECTOR), {}
    detector.image_processor.size = DETECTOR_SIZE
    for path in paths:
        with nightmoves.VideoReader(path) as video:
            times, images = zip(*((frame.time, frame.rgb()) for frame in video), strict=True)
        middle = len(images) // 2
        image = nightmoves.enhance(np.stack(images[: middle + 1]), "auto")[-1]
        detections = detector(Image.fromarray(image), threshold=MIN_PERSON_SCORE)
        if people := [detection for detection in detections if detection["label"] == "person"]:
            box = max(people, key=lambda detection: detection["score"])["box"]
            mask = np.zeros(image.shape[:2], bool)
            mask[max(box["ymin"], 0) : box["ymax"], max(box["xmin"], 0) : box["xmax"]] = True
            labels[path] = times[middle], mask
    return labels


def find_cam_hits(model_directory, labels):
    """For each clip, whether the peak of the map for the predicted label is in the person's box."""
    model, hits = nightmoves.Model(model_directory), []
    for path, (time, mask) in labels.items():
        heatmap = compute_activations(model, path).interpolate_heatmap(time, mask.shape[::-1])
        hits.append(bool(mask.flat[heatmap.argmax()]))
    return hits


def print_cam_hits(arguments):
    paths = [clip.path for clip in nightmoves.Data(arguments.data / "test").list_clips("test")]
    paths = paths[::CAM_CLIP_STEP]
    key = f"{DETECTOR} {[*map(compute_file_digest, paths)]} {paths}"
    labels = get_or_compute(key, lambda: label_people(paths))
    masks = [mask for _, mask in labels.values()]
    print_row(f"Peak on the person, of {len(masks)} of {len(paths)} clips", "Clips", "p")
    print_row("a random pixel, on average", f"{sum(mask.mean() for mask in masks):.0f}")
    print_row("the frame's centre", sum(mask[len(mask) // 2, mask.shape[1] // 2] for mask in masks))
    baseline_counts = None
    for name, summary in read_summaries(arguments).items():
        run_directory = summary.runs[0].get_directory(arguments.out)
        if not (hits_path := run_directory / "cam-hits.json").exists():
            hits_path.write_text(json.dumps(find_cam_hits(run_directory / "model", labels)))
        hits = json.loads(hits_path.read_text())
        counts = [count_by_group(zip(map(str, labels), hits, strict=True))]
        baseline_counts = baseline_counts or counts
        print_row(name, sum(hits), f"{run_paired_test(counts, baseline_counts)[1]:.2g}")


STEPS = {
    "grid": run_grid,
    "accuracy": print_accuracies,
    "confusion": print_confusions,
    "cam": print_cam_hits,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "weights", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("steps", nargs="*", choices=STEPS)
    arguments = parser.parse_args()
    for step in arguments.steps or STEPS:
        STEPS[step](arguments)


if __name__ == "__main__":
    main()
