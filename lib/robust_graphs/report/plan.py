"""A dry run's list of what is done and what is left, with a rough time for the rest."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from robust_graphs.experiments.records import IDENTITY, read_records

CAVEAT = """Runs done and left, and hours for the rest on {cores} cores, from the records' times.
That is too low where a recorded run found its training or attack in the cache, as most of RGIB's did.
Walk-throughs and measurements outside sweeps are not counted."""


def _size(graph: Any) -> float:
    """Return a number that a run's time is roughly proportional to."""
    return graph.num_nodes * (1 + graph.num_features / 1000) + graph.num_edges / 8


def estimate(runs: pd.DataFrame, timed: pd.DataFrame, sizes: Mapping[str, float]) -> pd.Series:
    """Return each run's likely seconds, from the most similar of the ``timed`` records.

    Where no record is of the same dataset, times are scaled by the graphs' ``sizes``. The times are
    a CPU's, so a GPU's records are not used.
    """
    timed = timed[timed.device != "cuda"].drop_duplicates(
        [column for column in IDENTITY if column not in ("scored", "metric")]
    )
    timed = timed.assign(rate=timed.seconds / timed.dataset.map(sizes)).dropna(subset="rate")
    rates = pd.Series(float("nan"), runs.index)
    for keys in (["dataset", "method", "task", "threat"], ["method", "task", "threat"], ["method"]):
        rates = rates.fillna(runs[keys].join(timed.groupby(keys).rate.mean(), on=keys).rate)
    return rates.fillna(timed.rate.mean()) * runs.dataset.map(sizes)


def append(
    path: Path, name: str, asked: list[dict[str, Any]], graphs: Mapping[str, Any], records: Path
) -> None:
    """Note a table's runs in the plan. ``records`` is the folder of those that time the rest."""
    if not asked:
        return
    runs, sizes = pd.DataFrame(asked), {dataset: _size(graph) for dataset, graph in graphs.items()}
    seconds = estimate(runs, read_records(records / f"{name}.csv"), sizes)
    line = {"records": name, "done": int(runs.done.sum()), "left": int((~runs.done).sum())}
    with FileLock(path.with_suffix(".lock")), path.open("a", encoding="utf-8") as file:
        print(json.dumps(line | {"hours": float(seconds[~runs.done].sum()) / 3600}), file=file)


def summary(path: Path, cores: int) -> str:
    """Return the plan as a table, longest first."""
    if not path.exists():
        return "These notebooks have no sweeps."
    table = (
        pd.read_json(path, lines=True).set_index("records").sort_values("hours", ascending=False)
    )
    table["hours"] /= cores
    table = pd.concat([table, table.agg(["sum"]).rename({"sum": "all"})]).astype(
        {"done": int, "left": int}
    )
    return f"\n{table.to_string(float_format='{:.1f}'.format)}\n\n{CAVEAT.format(cores=cores)}"
