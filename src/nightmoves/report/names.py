"""Short, distinct names for paths."""

from collections.abc import Sequence
from itertools import count
from pathlib import PurePath


def shorten_paths(paths: Sequence[PurePath]) -> list[str]:
    """Keep the smallest number of trailing components at which distinct `paths` still differ."""
    distinct_parts = {path.parts for path in paths}
    depth = next(
        depth
        for depth in count(1)
        if len({parts[-depth:] for parts in distinct_parts}) == len(distinct_parts)
    )
    return [PurePath(*path.parts[-depth:]).as_posix() for path in paths]
