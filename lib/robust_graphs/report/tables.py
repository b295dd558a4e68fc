"""Records to tables: mean, deviation and seed count, with published values beside them."""

from collections.abc import Sequence

import pandas as pd

from robust_graphs.data.catalogue import CATALOGUE
from robust_graphs.report.style import THREAT_TITLES, TITLES


def _in_order(values: pd.Series, known: Sequence[str]) -> pd.Categorical:
    present = list(values.unique())
    order = [name for name in dict.fromkeys(known) if name in present]
    return pd.Categorical(values, order + [name for name in present if name not in order], True)


def labelled(records: pd.DataFrame) -> pd.DataFrame:
    """Add the readable, ordered columns ``Method``, ``Dataset`` and ``Threat``."""
    rank = {name: place for place, name in enumerate(THREAT_TITLES)}
    records = records.reset_index(drop=True).sort_values(["budget", "scored"], kind="stable")
    records = records.sort_values("threat", key=lambda names: names.map(rank), kind="stable")
    threats = pd.Series(
        [
            THREAT_TITLES[row.threat].format(row.budget) + " (targets)" * (row.scored == "targets")
            for row in records.itertuples()
        ],
        records.index,
        dtype=str,
    )
    datasets = {name: dataset.title for name, dataset in CATALOGUE.items()}
    methods = records.variant.where(records.variant != "", records.method.replace(TITLES))
    by_method = [sorted(set(methods[records.method == name])) for name in TITLES]
    return records.assign(
        Method=_in_order(methods, [label for labels in by_method for label in labels]),
        Dataset=_in_order(records.dataset.replace(datasets), list(datasets.values())),
        Threat=_in_order(threats, []),
    )


def headline(records: pd.DataFrame) -> pd.DataFrame:
    """Keep one number for each few-shot run: evasion's on its targets, the others' on all queries."""
    return records[(records.scored == "targets") == (records.threat == "nettack_evasion")]


def _cell(values: pd.Series) -> str:
    spread = f" ± {values.std():.1f}" if len(values) > 1 else ""
    return f"{values.mean():.1f}{spread} (n={len(values)})"


def _published_cells(records: pd.DataFrame, published: pd.DataFrame) -> pd.Series:
    """Return the published mean that matches each record's dataset, task, method and threat."""
    keys = ["dataset", "task", "method", "threat", "metric"]
    pairs = records.reset_index(names="record").merge(published, on=keys)
    pairs = pairs[pairs.level.isna() | (pairs.level == pairs.budget)]
    pairs = pairs[(pairs.variant == "") & (pairs.scored != "targets")]
    return pairs.groupby("record")["mean"].first().reindex(records.index)


def results_table(
    records: pd.DataFrame,
    rows: Sequence[str] = ("Dataset", "Method"),
    columns: Sequence[str] = ("Threat",),
    published: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return cells ``mean ± deviation (n=seeds)``, followed by ``[paper's mean]`` where there is one.

    ``rows`` and ``columns`` name record columns or those that ``labelled`` adds.
    """
    records = labelled(records)
    keys = [*rows, *columns]
    if records.duplicated([*keys, "seed"]).any():
        raise ValueError(
            f"Different measurements share a cell of {keys}. Filter the records, or add the column "
            "that tells them apart."
        )
    cells = records.groupby(keys, observed=True).value.agg(_cell).astype(str)
    if published is not None:
        records["paper"] = _published_cells(records, published)
        theirs = records.groupby(keys, observed=True).paper.first()
        cells += theirs.map(lambda mean: "" if pd.isna(mean) else f" [{mean:.1f}]").astype(str)
    table = cells.unstack(list(columns), fill_value="not run")
    return table.sort_index(axis=1)


def means(records: pd.DataFrame, rows: str = "Method", columns: str = "Threat") -> pd.DataFrame:
    """Return the mean of each cell as a number, for computing findings."""
    return labelled(records).pivot_table("value", rows, columns, observed=True)
