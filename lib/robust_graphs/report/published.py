"""The figures that the two papers print. They stand beside ours, never in their place."""

from pathlib import Path

import pandas as pd

_METHODS = {"graphbridge": "bridge"}  # the paper describes BRIDGE under that name
_DATASETS = {"cora_ml": "cora-ml"}


def published(paper: str, *tables: str) -> pd.DataFrame:
    """Return the cells of a paper's tables, with this library's names for methods and datasets.

    RGIB's Cora is ``cora-planetoid``, as its numbers are on the public split.
    """
    cells = pd.read_csv(Path(__file__).with_name("published_results.csv"), dtype={"table": str})
    cells = cells[(cells.paper == paper) & cells.table.isin(tables)]
    datasets = _DATASETS | ({"cora": "cora-planetoid"} if paper == "rgib" else {})
    return cells.assign(
        dataset=cells.dataset.str.lower().replace(datasets),
        method=cells.method.str.lower().replace(_METHODS),
    )
