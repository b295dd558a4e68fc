"""From records to a verdict on a claim of the form "this lead is above zero"."""

from collections.abc import Collection

import pandas as pd
from scipy import stats

from robust_graphs.data.validation import check_choice
from robust_graphs.report.tables import dataset_titles

HELD, FAILED, UNDECIDED, UNTESTED = "held", "did not hold", "undecided", "not testable"
CONDITION = ["task", "threat", "budget"]


def leads(
    records: pd.DataFrame, method: str, rivals: Collection[str], against: str = "best"
) -> pd.Series:
    """Return a method's lead for each dataset and seed, averaged over the records' conditions.

    In each condition it is set ``against`` the rival with the ``"best"`` mean, or the rivals'
    ``"mean"``. A variant goes by its label. A seed counts only if it has every method under every
    condition, so that all leads are of the same thing.
    """
    against = check_choice(against, ("best", "mean"), "comparison")
    names = records.variant.where(records.variant != "", records.method)
    chosen = records.assign(name=names)[names.isin([method, *rivals])]
    values = chosen.set_index(["dataset", "seed", "name", *CONDITION]).value
    table = values.unstack(["name", *CONDITION]).dropna() if len(values) else pd.DataFrame()
    if table.empty or set(chosen.name) != {method, *rivals}:
        return pd.Series([], pd.MultiIndex.from_tuples([], names=["dataset", "seed"]), float)
    table = table.stack(CONDITION)
    others = table[list(rivals)]
    if against == "best":
        means = others.groupby(["dataset", *CONDITION]).transform("mean")
        others = others.where(means.rank(axis=1, method="first", ascending=False) == 1)
    return (table[method] - others.mean(axis=1)).groupby(["dataset", "seed"]).mean()


def evidence(by_seed: pd.Series, above: float = 0.0) -> pd.DataFrame:
    """Return each dataset's mean lead, with Student's 95% interval, and its ``verdict`` on ``above``.

    Those with most seeds come first. One seed gives no interval, and so decides nothing.
    """
    found = by_seed.groupby("dataset").agg(lead="mean", error="sem", n="size")
    reach = stats.t.ppf(0.975, found.n - 1) * found.pop("error")
    found = found.assign(low=found.lead - reach, high=found.lead + reach, verdict=UNDECIDED)
    found["verdict"] = found.verdict.mask(found.low > above, HELD).mask(found.high < above, FAILED)
    titles = pd.CategoricalIndex(dataset_titles(found.index), name="dataset")
    found = found.assign(leans_for=found.lead > above).set_axis(titles).sort_index()
    return found.set_axis(found.index.astype(str)).sort_values("n", ascending=False, kind="stable")


def verdict(found: pd.DataFrame) -> str:
    """Judge a claim that is made of every dataset, given its ``evidence``."""
    if found.empty:
        return UNTESTED
    if (found.verdict == FAILED).any():
        return FAILED
    repeated = found.verdict[found.n > 1]
    return (
        HELD if len(repeated) and (repeated == HELD).all() and found.leans_for.all() else UNDECIDED
    )
