"""The rows of a benchmark: each is a model under a lighting condition."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightmoves.benchmarking import paper
from nightmoves.core.errors import UsageError
from nightmoves.light.enhancers import ENHANCER_METHODS

RAW = "raw"
DARK = "dark"
CONDITIONS = (DARK, *(f"{DARK}-{method}" for method in ENHANCER_METHODS), RAW, *ENHANCER_METHODS)
"""The clips, unmodified or darkened by Equation 1, each with or without an enhancer."""

PRESETS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "table1": ((*paper.TABLE_1, "motion"), (RAW,)),
    "table2": (paper.ENHANCED_ARCHS, tuple(paper.TABLE_2)),
    "table3": (paper.ENHANCED_ARCHS, (RAW, *paper.TABLE_3)),
}


@dataclass(frozen=True)
class Row:
    arch: str
    condition: str

    @property
    def is_darkened(self) -> bool:
        return self.condition.startswith(DARK)

    @property
    def enhancer(self) -> str | None:
        method = self.condition.rpartition("-")[2]
        return method if method in ENHANCER_METHODS else None

    @property
    def baseline(self) -> Row | None:
        """The same clips without the enhancer; for darkened clips without one, the raw clips."""
        condition = DARK if self.is_darkened and self.enhancer else RAW
        return None if self.condition == RAW else Row(self.arch, condition)


def build_rows(presets: Sequence[str], archs: Sequence[str], enhancers: Sequence[str]) -> list[Row]:
    """`archs` and `enhancers` replace those of the presets. Raw clips are always included."""
    enhancer_choices = ("none", RAW, *ENHANCER_METHODS)
    for name, values, choices in (
        ("preset", presets, PRESETS),
        ("enhancer", enhancers, enhancer_choices),
    ):
        if unknown_values := [value for value in values if value not in choices]:
            raise UsageError(
                f"unknown {name} {unknown_values[0]!r}; choose from {', '.join(choices)}"
            )
    rows, methods = [], [method for method in enhancers if method in ENHANCER_METHODS]
    for models, conditions in [PRESETS[name] for name in presets] or [(("motion",), (RAW,))]:
        if enhancers and DARK in conditions:
            conditions = (DARK, *(f"{DARK}-{method}" for method in methods), RAW)
        elif enhancers:
            conditions = (RAW, *methods)
        rows += [Row(arch, condition) for arch in archs or models for condition in conditions]
    return list(dict.fromkeys(rows))
