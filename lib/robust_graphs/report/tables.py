"""Records to tables: mean, deviation and seed count, with published values beside them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from robust_graphs.data.catalogue import CATALOGUE
from robust_graphs.report.style import THREAT_TITLES, TITLES, threat_title


def title(dataset: str) -> str:
    """Return a catalogue graph's title, or a user's graph's own name."""
    return CATALOGUE[dataset].title if dataset in CATALOGUE else dataset


def counts(graph: Data) -> dict[str, float]:
    """Return the sizes that a table of datasets gives. Edges are counted once."""
    return {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges // 2,
        "features": graph.num_features,
        "classes": len(graph.y.unique()),
        "mean degree": round(graph.num_edges / graph.num_nodes, 2),
    }


def _in_order(values: pd.Series, known: Sequence[str]) -> pd.Categorical:
    present = list(values.unique())
    order = [name for name in dict.fromkeys(known) if name in present]
    return pd.Categorical(values, order + [name for name in present if name not in order], True)


def dataset_titles(datasets: Iterable[str]) -> pd.Categorical:
    """Return each graph's ``title``. They sort in the catalogue's order, and users' graphs last."""
    return _in_order(pd.Series(map(title, datasets), dtype=str), list(map(title, CATALOGUE)))


def labelled(records: pd.DataFrame) -> pd.DataFrame:
    """Add the readable, ordered columns ``Method``, ``Dataset`` and ``Threat``."""
    rank = {name: place for place, name in enumerate(THREAT_TITLES)}
    records = records.reset_index(drop=True).sort_values(["budget", "scored"], kind="stable")
    records = records.sort_values("threat", key=lambda names: names.map(rank), kind="stable")
    threats = pd.Series(
        [
            threat_title(row.threat, row.budget) + " (targets)" * (row.scored == "targets")
            for row in records.itertuples()
        ],
        records.index,
        dtype=str,
    )
    methods = records.variant.where(records.variant != "", records.method.replace(TITLES))
    by_method = [sorted(set(methods[records.method == name])) for name in TITLES]
    return records.assign(
        Method=_in_order(methods, [label for labels in by_method for label in labels]),
        Dataset=dataset_titles(records.dataset),
        Threat=_in_order(threats, []),
    )


def headline(records: pd.DataFrame) -> pd.DataFrame:
    """Keep one number for each few-shot run: evasion's on its targets, the others' on all queries."""
    return records[
        (records.scored == "targets") == records.threat.str.match("nettack_evasion|adaptive")
    ]


def _cell(values: pd.Series) -> str:
    spread = f" ± {values.std():.1f}" if len(values) > 1 else ""
    return f"{values.mean():.1f}{spread} (n={len(values)})"


def _published_cells(records: pd.DataFrame, published: pd.DataFrame) -> pd.Series:
    """Return the published cell that matches each record's dataset, task, method and threat."""
    keys = ["dataset", "task", "method", "threat", "metric"]
    pairs = records.reset_index(names="record").merge(published.dropna(subset="mean"), on=keys)
    pairs = pairs[pairs.level.isna() | (pairs.level == pairs.budget)]
    pairs = pairs[(pairs.variant == "") & (pairs.scored != "targets") & pairs.shots.isin([0, 5])]
    marks = pairs.get("repeated", pd.Series(False, pairs.index)).map({True: "*", False: ""})
    cells = pd.Series(
        [f" [{mean:.1f}{mark}]" for mean, mark in zip(pairs["mean"], marks, strict=True)],
        pairs.index,
        str,
    )
    return cells.groupby(pairs.record).first().reindex(records.index)


def _on_every_dataset(cells: pd.Series, names: list[str]) -> pd.Series:
    keys = cells.index.to_frame(index=False)
    datasets = pd.DataFrame({"Dataset": dataset_titles(names).unique()})
    grid = datasets.merge(keys.drop(columns="Dataset").drop_duplicates(), "cross")[keys.columns]
    return cells.reindex(pd.MultiIndex.from_frame(grid), fill_value="not run")


def results_table(
    records: pd.DataFrame,
    rows: Sequence[str] = ("Dataset", "Method"),
    columns: Sequence[str] = ("Threat",),
    published: pd.DataFrame | None = None,
    datasets: Sequence[str] = (),
) -> pd.DataFrame:
    """Return cells ``mean ± deviation (n=seeds)``, followed by ``[paper's mean]`` where there is one.

    ``rows`` and ``columns`` name record columns or those that ``labelled`` adds. A star marks a mean that
    the paper also prints under another caption. Those of ``datasets`` with no record read "not run".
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
        cells += records.groupby(keys, observed=True).paper.first().fillna("").astype(str)
    if datasets:
        cells = _on_every_dataset(cells, [*records.dataset.unique(), *datasets])
    table = cells.unstack(list(columns), fill_value="not run")
    return table.sort_index(axis=1)


def coverage(records: pd.DataFrame, datasets: Sequence[str]) -> str:
    """Say how many seeds a figure has on each dataset, and which were not run."""
    found = records.groupby("dataset").seed.nunique()
    missing = ", ".join(title(name) for name in datasets if name not in found)
    seeds = ", ".join(f"{title(name)} (n={count})" for name, count in found.items())
    return f"{seeds}." + f" Not run: {missing}." * bool(missing)


def means(
    records: pd.DataFrame, rows: str | list[str] = "Method", columns: str = "Threat"
) -> pd.DataFrame:
    """Return the mean of each cell as a number, for computing findings."""
    return labelled(records).pivot_table("value", rows, columns, observed=True)


def shared_seeds(records: pd.DataFrame, *within: str) -> pd.DataFrame:
    """Keep, for each dataset (and each value of ``within``), the seeds that have most of its cells.

    Some splits are easier than others, so means compare only over the same seeds.
    """
    group = ["dataset", *within]
    cells = records.groupby([*group, "seed"]).value.transform("size")
    return records[cells == cells.groupby([records[column] for column in group]).transform("max")]


def _interval(differences: pd.Series) -> pd.Series:
    values = differences.to_numpy()
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5]) if len(values) > 1 else (np.nan, np.nan)
    return pd.Series({"lead": values.mean(), "low": low, "high": high, "n": len(values)})


def lead_cell(row: Any) -> str:
    """Write a row's ``lead``, ``low``, ``high`` and ``n`` as text."""
    interval = f" [{row.low:+.1f}, {row.high:+.1f}]" * (row.n > 1)
    return f"{row.lead:+.1f}{interval} (n={row.n:.0f})"


def paired_leads(
    records: pd.DataFrame, method: str, by: Sequence[str] = ("Dataset", "Threat")
) -> pd.DataFrame:
    """Return a method's ``lead`` over each other ``Method``, seed by seed, in each group of ``by``.

    ``low`` and ``high`` bound a 95% percentile bootstrap over the ``n`` seeds that both have. With
    few seeds it is too narrow. ``cell`` is all that as text.
    """
    by_seed = labelled(records).pivot_table("value", [*by, "seed"], "Method", observed=True)
    differences = by_seed.drop(columns=method).rsub(by_seed[method], axis=0).stack().dropna()
    leads = differences.groupby([*by, "Method"], observed=True).apply(_interval).unstack()
    return leads.assign(cell=[lead_cell(row) for row in leads.itertuples()])
