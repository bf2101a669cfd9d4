"""Whether skipping loses anyone who passes between two keyframes: scan_passages.py [SEED]

Simulated people, from plain to hardly visible, cross the frame in under two seconds. Each night
is scanned with every frame decoded, and by default. The nights are kept in build/nights.
"""

import sys
from pathlib import Path

import numpy as np
from measure import print_row
from nights import FPS, GOP_SECONDS, Passage, list_encoders, render_passages, write_night_video

import nightmoves

SIZE = (960, 540)
KILOBITS = 1000
PASSAGE_COUNT = 24
FIRST_SECONDS = 12
INTERVAL_SECONDS = 3 * GOP_SECONDS
OUTPUT_DIRECTORY = Path("build/nights")


def draw_passages(rng: np.random.Generator) -> list[Passage]:
    passages = []
    for index in range(PASSAGE_COUNT):
        seconds, speed = rng.uniform(0.9, 1.7), rng.uniform(1.8, 5)
        start = FIRST_SECONDS + index * INTERVAL_SECONDS + rng.uniform(2 / FPS, 1.9 - seconds)
        contrast = np.exp(rng.uniform(np.log(0.25), 0))
        passages.append(Passage(start, seconds, speed * seconds - 1.2, rng.uniform(4, 9), contrast))
    return passages


def detect_passages(path: Path, decode: str) -> set[int]:
    """The indices of the passages that have an event."""
    middles = ((event.start + event.end) / 2 for event in nightmoves.scan(path, decode=decode))
    return {round((middle - FIRST_SECONDS - 1) / INTERVAL_SECONDS) for middle in middles}


def main(seed: str = "0") -> None:
    rng, seconds = (
        np.random.default_rng(int(seed)),
        FIRST_SECONDS + PASSAGE_COUNT * INTERVAL_SECONDS,
    )
    people = draw_passages(rng)
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    print_row(
        "Encoder", "Passages", "Found with --decode all", "Of those, lost by default", "Gained"
    )
    for index, (name, encoder) in enumerate(list_encoders(KILOBITS).items()):
        path, noise = OUTPUT_DIRECTORY / f"passages-{seed}-{index}.mp4", rng.uniform(1.5, 3.5)
        write_night_video(path, render_passages(seconds, people), SIZE, encoder, noise_levels=noise)
        detected_by_all, default = detect_passages(path, "all"), detect_passages(path, "auto")
        print_row(
            name,
            PASSAGE_COUNT,
            len(detected_by_all),
            sorted(detected_by_all - default),
            sorted(default - detected_by_all),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
