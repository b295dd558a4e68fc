"""``run_all.py --verify``: recompute committed runs, and compare."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from robust_graphs.data.catalogue import DatasetUnavailable
from robust_graphs.data.validation import check_choice
from robust_graphs.experiments.ledger import RUN
from robust_graphs.experiments.records import read_records
from robust_graphs.experiments.replay import replay, replayable
from robust_graphs.experiments.runs import describe
from robust_graphs.experiments.sweep import SweepError
from robust_graphs.nn.hardware import choose_device, device_kind

# In points. Another CPU adds up in another order; another precision takes another path of training.
TOLERANCE, TOLERANCE_ACROSS_PRECISIONS = 1.0, 3.0
NMI_TOLERANCE_ACROSS_PRECISIONS = 6.0  # k-means also settles in another optimum
CHOICES = ("records", "dataset", "task", "method", "threat", "seed", "precision", "device")


def choose_runs(folder: Path, count: int, among: Sequence[str], device: str) -> list[pd.DataFrame]:
    """Draw runs at random, each as its records. ``among`` holds filters like ``method=gcn,gat``.

    A GPU draws other random numbers than a CPU, so only runs of this ``device`` are drawn, or with
    ``"auto"`` those of any that is here.
    """
    files = sorted(folder.glob("*.csv"))
    if not files:
        raise ValueError(f"{folder} holds no records")
    records = pd.concat(read_records(path).assign(records=path.stem) for path in files)
    records = known = records[replayable(records)].replace({"device": {"": "cpu"}})
    for wanted in among:
        column, _, values = wanted.partition("=")
        column = check_choice(column, CHOICES, "column")
        present = sorted(known[column].astype(str).unique())
        chosen = [check_choice(value, present, column) for value in values.split(",")]
        records = records[records[column].astype(str).isin(chosen)]
    usable = {device_kind(choose_device(device)), *["cpu"] * (device == "auto")}
    if elsewhere := records[~records.device.isin(usable)].groupby(["records", *RUN]).ngroups:
        print(f"Runs left out, as they were recorded on another device: {elsewhere}.")
    runs = records[records.device.isin(usable)].groupby(["records", *RUN])
    if not 1 <= count <= len(runs):
        raise ValueError(f"--verify takes 1 or more of the {len(runs)} runs there are, not {count}")
    return [runs.get_group(key) for key in pd.Series(list(runs.groups)).sample(count)]


def _default_tolerance(run: pd.Series, precision: str) -> float:
    # CLGA's surrogate trains in the CPU's own precision, which a record does not hold.
    if precision == run.precision and run.threat != "clga":
        return TOLERANCE
    return NMI_TOLERANCE_ACROSS_PRECISIONS if run.metric == "nmi" else TOLERANCE_ACROSS_PRECISIONS


def _agrees(recorded: pd.DataFrame, tolerance: float | None, device: str) -> bool:
    run = recorded.iloc[0]
    title = f"{run.records}: {describe(run)}"
    try:
        now = replay(run, run.device if device == "auto" else device)
    except (DatasetUnavailable, SweepError, ValueError) as error:
        print(f"FAILED   {title}\n         {error}", flush=True)
        return False
    precision = now.precision.iloc[0]
    if tolerance is None:
        tolerance = _default_tolerance(run, precision)
    both = recorded.merge(now, "left", ["scored", "metric"], suffixes=("", "_now"))
    agrees = bool(((both.value - both.value_now).abs() <= tolerance).all())
    print(f"{'ok' if agrees else 'DIFFERS':9}{title}")
    for row in both.itertuples():
        print(
            f"         {row.metric} on {row.scored}: recorded {row.value:.2f} ({run.precision}), "
            f"now {row.value_now:.2f} ({precision}), tolerance {tolerance:g}",
            flush=True,
        )
    return agrees


def verify(runs: list[pd.DataFrame], tolerance: float | None, device: str) -> bool:
    """Recompute each run, print both values, and return whether all are within the tolerance."""
    agreed = sum(_agrees(recorded, tolerance, device) for recorded in runs)
    print(f"{agreed} of {len(runs)} runs agree with their records.")
    return agreed == len(runs)
