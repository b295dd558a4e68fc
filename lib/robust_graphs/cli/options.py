"""What the commands that read a graph do with their options."""

from argparse import Namespace
from pathlib import Path
from typing import Any

READING = (
    "edges", "nodes", "features", "label", "id", "source", "target", "columns", "ignore", "missing",
    "decimal", "add_unknown", "min_labels", "text_model",
)  # fmt: skip


def reading_arguments(options: Namespace) -> dict[str, Any]:
    """Return the arguments of ``read_graph`` that were given, as values that JSON can hold."""
    given = {name: value for name in READING if (value := getattr(options, name)) is not None}
    if "columns" in given:
        pairs = (
            column.rsplit("=", 1) if "=" in column else (column, "") for column in given["columns"]
        )
        given["columns"] = dict(pairs)
    return {name: str(value) if isinstance(value, Path) else value for name, value in given.items()}


def check_outputs(options: Namespace, *outputs: Path | None) -> None:
    """Refuse, before any work, an output that is a folder, an input, or another output."""
    inputs = [getattr(options, name, None) for name in ("edges", "nodes", "features", "model")]
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        if output.is_dir():
            raise ValueError(f"{output} is a folder. Name a file to write.")
        if any(
            output.resolve() == p.resolve()
            or (output.exists() and p.exists() and output.samefile(p))
            for p in taken
        ):
            raise ValueError(
                f"{output} is already an input or an output. Name another file to write."
            )
        taken.append(output)
