"""LaTeX tables."""

from collections.abc import Iterable, Sequence

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "[": "{[}", "*": "{*}", "\n": " "}
)


def format_latex_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], caption: str, text_column_count: int = 1
) -> str:
    """The first `text_column_count` columns are left-aligned, and the others right-aligned."""
    header_line, *body_lines = (
        " & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\" for row in (header, *rows)
    )
    alignments = "l" * text_column_count + "r" * (len(header) - text_column_count)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(_ESCAPES)}}}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        header_line,
        r"\midrule",
        *body_lines,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
