"""The ARID clips on which the simulator was tuned. The `default` model was trained on most of them.

A group name such as `run_1` identifies an ARID group only within ARID, because any dataset may
contain a clip named `Run_1_1.mp4`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import msgspec

from nightmoves.core.labels import ARID_LABELS
from nightmoves.core.runtime import BUNDLED_DIRECTORY

ARID_PREFIX = "arid/"
"""Prefix of a group name in a model card if the group is known to be an ARID group."""
_GROUP_PATTERN = re.compile(rf"({'|'.join(ARID_LABELS)})_\d+", re.IGNORECASE)
_MIN_GROUP_COUNT = 20  # every official training or test list has more groups


@dataclass(frozen=True)
class DevelopmentClips:
    groups: frozenset[str]
    fingerprints: frozenset[str]

    def get_stored_group(self, group: str, fingerprint: str) -> str:
        """Return the name under which a model card stores the group of a training clip."""
        is_development_clip = fingerprint in self.fingerprints and group in self.groups
        return ARID_PREFIX + group if is_development_clip else group

    def is_arid(self, groups: Iterable[str | None], fingerprints: Iterable[str]) -> bool:
        """Whether a dataset has a development clip, or `_MIN_GROUP_COUNT` ARID-style groups."""
        arid_groups = {group for group in groups if group and _GROUP_PATTERN.fullmatch(group)}
        has_development_clip = not self.fingerprints.isdisjoint(fingerprints)
        return has_development_clip or len(arid_groups) >= _MIN_GROUP_COUNT


@cache
def load_development_clips() -> DevelopmentClips:
    content = (BUNDLED_DIRECTORY / "development-clips.json").read_bytes()
    return msgspec.json.decode(content, type=DevelopmentClips)
