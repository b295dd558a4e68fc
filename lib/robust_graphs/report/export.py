"""Writing tables and figures. A file is replaced only once its successor is whole."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from robust_graphs.data.files import replacing

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "∞": r"$\infty$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "τ": r"$\tau$",
    "λ": r"$\lambda$",
    "†": r"\dag{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
} | {character: "\\" + character for character in "&%$#_{}"}


def _as_text(table: pd.DataFrame) -> list[list[str]]:
    """Return the header and the rows, index included."""
    flat = table.copy()
    flat.columns = [", ".join(map(str, c)) if isinstance(c, tuple) else c for c in table.columns]
    flat = flat.reset_index()
    return [list(map(str, row)) for row in [flat.columns, *flat.to_numpy()]]


def inert(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return re.sub(r"^(?=[=@\t\r]|[+-](?![\d.]+$))", "'", cell)


def _csv(rows: list[list[str]]) -> str:
    return pd.DataFrame(rows).map(inert).to_csv(index=False, header=False, lineterminator="\n")


def _markdown(rows: list[list[str]], caption: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_<>|$&]|\](?=\())", r"\\\1", " ".join(text.splitlines()))

    escaped = [list(map(escape, row)) for row in rows]
    escaped.insert(1, ["---"] * len(rows[0]))
    return f"{escape(caption)}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in escaped)


def _latex(rows: list[list[str]], caption: str) -> str:
    escape = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escape) for cell in row) + r" \\" for row in rows)
    lines = [r"\begin{table}", rf"\caption{{{caption.translate(escape)}}}"]
    lines += [rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def save_table(table: pd.DataFrame, stem: Path, caption: str) -> None:
    """Write a table as CSV, Markdown and LaTeX (booktabs)."""
    rows = _as_text(table)
    texts = {"csv": _csv(rows), "md": _markdown(rows, caption), "tex": _latex(rows, caption)}
    for suffix, text in texts.items():
        with replacing(stem.with_name(f"{stem.name}.{suffix}")) as scratch:
            scratch.write_text(text, encoding="utf-8")


def save_figure(figure: Figure, stem: Path) -> None:
    """Write a figure as PNG and PDF, without a date, so that equal figures give equal files."""
    for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        with replacing(stem.with_name(f"{stem.name}.{suffix}")) as scratch:
            figure.savefig(scratch, metadata=metadata, bbox_inches="tight")
