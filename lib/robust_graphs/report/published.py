"""The figures that the two papers print. They stand beside ours, never in their place."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

_METHODS = {"graphbridge": "bridge"}  # the paper describes BRIDGE under that name
_DATASETS = {"cora_ml": "cora-ml"}
# RGIB's Table VII, on a GPU.
EPOCH_SECONDS = pd.DataFrame(
    [[3.19, 4.41, 3.73, None], [2.69, 4.17, 3.52, None], [0.49, 0.88, 0.64, 3.30]],
    ["GRV", "RGIB-S", "RGIB"],
    ["Cora", "CiteSeer", "Cora-ML", "PubMed"],
)


def _repeated(cells: pd.DataFrame) -> pd.Series:
    """Mark the cells whose mean and deviation are also printed for another task, threat or level.

    Rounding may differ by 0.1, if five or more of the column's cells are repeated there too.
    """
    pairs = cells.reset_index().merge(cells, on=["dataset", "method", "metric"], suffixes=("", "2"))
    caption = ["task", "threat", "level"]
    pairs = pairs[
        (pairs[caption].to_numpy() != pairs[[f"{c}2" for c in caption]].to_numpy()).any(1)
    ]
    gap = np.maximum((pairs["mean"] - pairs.mean2).abs(), (pairs["std"] - pairs.std2).abs())
    columns = [pairs[key] for key in ("dataset", "table", "threat", "table2", "threat2")]
    close = gap < 0.11
    twice = (gap == 0) | (close & (close.groupby(columns).transform("sum") >= 5))
    return cells.index.to_series().isin(pairs["index"][twice])


@functools.cache
def _cells(paper: str) -> pd.DataFrame:
    cells = pd.read_csv(Path(__file__).with_name("published_results.csv"), dtype={"table": str})
    cells = cells[cells.paper == paper]
    return cells.assign(repeated=paper == "sa2gfm" and _repeated(cells))


def published(paper: str, *tables: str) -> pd.DataFrame:
    """Return the cells of a paper's tables, with this library's names for methods and datasets.

    ``repeated`` marks those that SA²GFM prints twice, under different captions.
    RGIB's Cora is ``cora-planetoid``, as its numbers are on the public split.
    """
    cells = _cells(paper)[_cells(paper).table.isin(tables)]
    datasets = _DATASETS | ({"cora": "cora-planetoid"} if paper == "rgib" else {})
    return cells.assign(
        dataset=cells.dataset.str.lower().replace(datasets),
        method=cells.method.str.lower().replace(_METHODS),
    )
