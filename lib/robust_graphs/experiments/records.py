"""Records: one row for each number that a run produced. Every table is drawn from them."""

import functools
import subprocess
from pathlib import Path

import pandas as pd

import robust_graphs
from robust_graphs.data.files import replacing

# What a row is a measurement of. A new run with the same values here replaces the old row.
IDENTITY = [
    "dataset", "sources", "task", "shots", "scaling", "method", "variant",
    "threat", "budget", "scored", "metric", "seed",
]  # fmt: skip
COLUMNS = [*IDENTITY, "value", "settings", "seconds", "precision", "commit", "device"]
_NUMBERS = {"shots": int, "budget": float, "seed": int, "value": float, "seconds": float}
_TYPES = {column: _NUMBERS.get(column, str) for column in COLUMNS}


@functools.cache
def current_commit() -> str:
    """Return the library's git commit, with ``+`` if it is edited; outside git, its version."""

    def git(*arguments: str) -> str:
        folder = Path(robust_graphs.__file__).parent
        return subprocess.check_output(
            ["git", *arguments], cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")  # not some repository around a venv
        return git("rev-parse", "--short", "HEAD") + "+" * bool(git("status", "--porcelain", "."))
    except (OSError, subprocess.CalledProcessError):
        return robust_graphs.__version__


def as_records(rows: list[dict]) -> pd.DataFrame:
    """Return rows as a frame with the columns and types of records."""
    return pd.DataFrame(rows, columns=COLUMNS).astype(_TYPES)


def read_records(path: Path) -> pd.DataFrame:
    """Read a CSV file of records; a missing file holds none. One without devices gets blanks."""
    if not path.exists():
        return as_records([])
    records = pd.read_csv(path, dtype=_TYPES, keep_default_na=False)
    return records.assign(device=records.get("device", "")).astype({"device": str})


def merge_records(path: Path, new: pd.DataFrame) -> pd.DataFrame:
    """Add records to a CSV file, replacing earlier runs of the same thing, and return them all."""
    merged = pd.concat([read_records(path), new]).drop_duplicates(IDENTITY, keep="last")
    with replacing(path) as scratch:
        merged.sort_values(IDENTITY).to_csv(scratch, index=False, lineterminator="\n")
    return read_records(path)
