"""Running a record again from its own columns, with no notebook."""

import json

import pandas as pd

from robust_graphs.data.catalogue import CATALOGUE, load
from robust_graphs.encoders.registry import ENCODERS, encoder
from robust_graphs.experiments.fewshot import evaluate
from robust_graphs.experiments.unsupervised import evaluate_encoders
from robust_graphs.fewshot.registry import CLASSIFIERS, classifier


def replayable(records: pd.DataFrame) -> pd.Series:
    """Mark the records whose columns say everything about their run.

    The others rest on a notebook's own measurement, graph, model or tensor, or on another
    model's attack.
    """
    return (
        records.dataset.isin(CATALOGUE)
        & records.method.isin([*CLASSIFIERS, *ENCODERS])
        & (records.settings != "")
        & ~records.settings.str.contains('"tensor ')
        & ~records.threat.str.contains("@")
    )


def replay(run: pd.Series, device: str = "auto") -> pd.DataFrame:
    """Return the records that a record's run gives now.

    An fp32 run is redone in fp32. So is a bf16 one on a CPU without bf16, as emulating it is slow.
    """
    create = classifier if run.shots else encoder
    precision = {"precision": "fp32"} if run.precision == "fp32" else {}
    model = create(run.method, device=device, **precision | json.loads(run.settings))
    grid = load(run.dataset), [model], [f"{run.threat}:{run.budget:g}"], [run.seed]
    shared = {"task": run.task, "jobs": 1, "device": device}
    if not run.shots:
        return evaluate_encoders(*grid, scaling=run.scaling, **shared)
    sources = [load(name) for name in run.sources.split("+") if name]
    return evaluate(*grid, sources=sources, shots=int(run.shots), **shared)
