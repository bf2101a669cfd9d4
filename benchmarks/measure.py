"""Timing and printing, shared by the benchmarks. Run them on an otherwise idle machine."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import av

NIGHTMOVES_EXECUTABLE = Path(sys.executable).with_name("nightmoves")


def measure_best_times(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 3
) -> dict[str, float]:
    """Return each job's minimum seconds. Runs are interleaved so that noise affects all jobs."""
    best_seconds = dict.fromkeys(jobs, float("inf"))
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best_seconds[name] = min(best_seconds[name], time.perf_counter() - start)
    return best_seconds


def run_command(*command: object, **environment: str) -> None:
    arguments = list(map(str, command))
    subprocess.run(arguments, stdout=subprocess.DEVNULL, env=os.environ | environment, check=True)


class CommandCost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure_command(*command: object) -> CommandCost:
    """Run via a small wrapper process, because on Linux a child inherits the peak memory."""
    script = (
        "import resource, subprocess, sys, time;"
        "start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    stdout = subprocess.check_output([sys.executable, "-c", script, *map(str, command)], text=True)
    output, _, last_line = stdout.rstrip().rpartition("\n")
    seconds, peak_memory = map(float, last_line.split())
    return CommandCost(seconds, peak_memory / (1e6 if sys.platform == "darwin" else 1e3), output)


def decode_video(path: Path, threads: int = 1) -> None:
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.cctx.thread_count, stream.cctx.thread_type = threads, "AUTO"
        for _ in container.decode(stream):
            pass


def print_row(*cells: object) -> None:
    print(
        "| "
        + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
        + " |",
        flush=True,
    )
