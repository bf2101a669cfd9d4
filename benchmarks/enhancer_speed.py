"""Enhancer speed against a plain re-encode and against SciPy: enhancer_speed.py CLIPS

The 1080p video is a simulated night, encoded at 25 frames per second and 4 Mbit/s.
"""

import shutil
import sys
import tempfile
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import av
from measure import (
    NIGHTMOVES_EXECUTABLE,
    measure_best_times,
    measure_command,
    print_row,
    run_command,
)
from nights import concatenate_videos, list_encoders, render_three_people, write_night_video

import nightmoves
from nightmoves.core.geometry import Size
from nightmoves.core.parallel import get_cores_per_job, map_in_order
from nightmoves.video.files import find_videos
from nightmoves.video.frames import resize_image
from nightmoves.video.reader import read_frames
from nightmoves.video.writer import DEFAULT_CRF, add_video_stream, write_video

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import oracles


def transcode_baseline(directory: Path, out: Path) -> None:
    """Decode and re-encode with the settings and threads of `enhance`, without RGB conversion."""
    paths = find_videos(directory)
    threads = get_cores_per_job(len(paths))

    def transcode_file(path: Path) -> None:
        with (
            av.open(str(path)) as input_container,
            av.open(str(out / path.name), "w") as output_container,
        ):
            source = input_container.streams.video[0]
            source.cctx.thread_count = threads
            source.cctx.thread_type = "AUTO"
            size = (source.cctx.width, source.cctx.height)
            rate = float(source.average_rate)
            stream = add_video_stream(
                output_container, *size, rate, crf=DEFAULT_CRF, threads=threads
            )
            for frame in input_container.decode(source):
                frame.pict_type = av.video.frame.PictureType.NONE
                output_container.mux(stream.encode(frame))
            output_container.mux(stream.encode(None))

    list(map_in_order(transcode_file, paths))


def write_sample_video(paths: list[Path], target: Path, size: Size, frame_count: int) -> Path:
    """Write `frame_count` frames of `paths`, resized to `size`, as one high-quality video."""
    images = (
        resize_image(frame.rgb(), size)
        for frame in chain.from_iterable(map(read_frames, cycle(paths)))
    )
    write_video(
        target,
        ((index / 30, image) for index, image in enumerate(islice(images, frame_count))),
        30,
        crf=10,
    )
    return target


def copy_first_frames(night: Path, directory: Path, frame_count: int) -> Path:
    """Copy the first `frame_count` packets of `night` to a video in a new `directory`."""
    directory.mkdir()
    with (
        av.open(str(night)) as input_container,
        av.open(str(directory / night.name), "w") as output_container,
    ):
        stream = output_container.add_stream_from_template(input_container.streams.video[0])
        for packet in islice(input_container.demux(video=0), frame_count):
            packet.stream = stream
            output_container.mux(packet)
    return directory


def print_speed_table(
    title: str, directory: Path, methods: list[str], rounds: int, with_scipy: bool = False
) -> None:
    """Print frame rates. `with_scipy` also times SciPy's direct solver on each first frame."""
    paths, out = find_videos(directory), directory.parent
    frame_count = sum(1 for path in paths for _ in read_frames(path))
    jobs = {"bare": partial(transcode_baseline, directory, out)} | {
        method: partial(nightmoves.enhance_files, directory, out / method, method, overwrite=True)
        for method in methods
    }
    rates = {
        name: frame_count / seconds for name, seconds in measure_best_times(jobs, rounds).items()
    }
    scipy = ["SciPy, frames/s", "Over SciPy"] * with_scipy
    print_row(
        f"{title}, {frame_count} frames", "API, frames/s", "Of bare", "Command, frames/s", *scipy
    )
    print_row("bare", rates["bare"])
    for method in methods:
        arguments = (
            NIGHTMOVES_EXECUTABLE,
            "enhance",
            directory,
            out / method,
            "--method",
            method,
            "--overwrite",
        )
        command = frame_count / measure_best_times({"": partial(run_command, *arguments)}, 1)[""]
        cells = [rates[method], rates[method] / rates["bare"], command]
        if with_scipy and (oracle := getattr(oracles, f"enhance_{method}", None)):
            solved = map(oracle, [next(read_frames(path)).rgb() for path in paths])
            rate = len(paths) / measure_best_times({"": partial(list, solved)}, 1)[""]
            cells += [rate, rates[method] / rate]
        print_row(method, *cells)


def main(directory: str) -> None:
    """Run all tables, with fewer frames for slow methods. The first round compiles the kernels."""
    paths = find_videos(directory)
    paths = paths[3 :: max(1, len(paths) // 16)][:16]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "clips").mkdir()
        for index, path in enumerate(paths):
            shutil.copy(path, scratch / "clips" / f"{index}{path.suffix}")
        write_sample_video(paths, scratch / "clip/a.mp4", (320, 240), 30)
        print_speed_table(
            "320×240", scratch / "clips", ["auto", "gic", "he", "lime", "bimef"], 2, with_scipy=True
        )
        print_speed_table("320×240", scratch / "clip", ["kind"], 1)
        encoder = list_encoders(4000)["H.264, constant"]
        night = write_night_video(
            scratch / "night.mp4", render_three_people(6), (1920, 1080), encoder
        )
        for methods, frame_count, rounds in (
            (["auto", "gic", "he"], 150, 3),
            (["lime", "bimef"], 50, 2),
            (["kind"], 6, 1),
        ):
            print_speed_table(
                "1920×1080",
                copy_first_frames(night, scratch / str(frame_count), frame_count),
                methods,
                rounds,
            )
        for repeat_count in (1, 3):
            long_video = concatenate_videos(scratch / "longer.mp4", [night] * repeat_count)
            command = (
                NIGHTMOVES_EXECUTABLE,
                "enhance",
                long_video,
                scratch / "out.mp4",
                "--overwrite",
            )
            print_row(
                f"Peak MB, auto, {150 * repeat_count} frames of 1920×1080",
                measure_command(*command).megabytes,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
