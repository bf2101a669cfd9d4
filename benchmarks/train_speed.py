"""`train` from a cold and from a warm cache: train_speed.py DATA OUT"""

import sys
import tempfile

from measure import NIGHTMOVES_EXECUTABLE, measure_best_times, print_row, run_command


def main(data: str, out: str) -> None:
    with tempfile.TemporaryDirectory() as cache:

        def train() -> None:
            command = NIGHTMOVES_EXECUTABLE, "train", data, "--out", out, "--overwrite"
            run_command(*command, NIGHTMOVES_CACHE=cache, NUMBA_CACHE_DIR=cache)

        for name, seconds in measure_best_times({"Cold": train, "Warm": train}, rounds=1).items():
            print_row(name, seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
