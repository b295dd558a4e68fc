import pandas as pd
import pytest
from scipy.stats import ttest_rel

from robust_graphs.report.claims import FAILED, HELD, UNDECIDED, UNTESTED, evidence, leads, verdict
from robust_graphs.report.study import measurements


def rows(method, values, dataset="cora", threat="clean"):
    shared = {"dataset": dataset, "method": method, "threat": threat}
    return measurements(shared | {"seed": s, "value": v} for s, v in enumerate(values))


def differences(**by_dataset):
    series = {name: pd.Series(values, dtype=float) for name, values in by_dataset.items()}
    return pd.concat(series, names=["dataset", "seed"])


def test_the_interval_is_the_paired_t_tests():
    ours, theirs = [70, 60, 80, 75, 66], [69, 57, 78, 71, 66]
    found = evidence(leads(pd.concat([rows("a", ours), rows("b", theirs)]), "a", ["b"])).loc["Cora"]
    assert (found.lead, found.n) == (2, 5)
    assert (found.low, found.high) == pytest.approx(ttest_rel(ours, theirs).confidence_interval())


def test_each_condition_has_its_own_best_rival_and_an_incomplete_seed_is_left_out():
    records = pd.concat(
        [
            rows("a", [50, 50, 50]),
            rows("b", [40, 48, 0]),  # best on average, though not in seed 0
            rows("c", [42, 30, 0]),
            rows("a", [30, 30, 30], threat="pgd"),
            rows("b", [10, 10], threat="pgd"),
            rows("c", [36, 34, 0], threat="pgd"),
        ]
    )
    assert leads(records, "a", ["b", "c"]).tolist() == [(10 - 6) / 2, (2 - 4) / 2]
    assert leads(records, "a", ["b", "c"], "mean").tolist() == [(9 + 7) / 2, (11 + 8) / 2]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (differences(cora=[3, 4, 5], wiki=[1]), HELD),
        (differences(cora=[3, 4, 5], wiki=[-1]), UNDECIDED),
        (differences(cora=[3, 4, 5], wiki=[9, -1]), UNDECIDED),
        (differences(cora=[3, 4, 5], wiki=[-3, -4, -5]), FAILED),
        (differences(cora=[-30]), UNDECIDED),
        (differences(cora=[30]), UNDECIDED),
        (differences(cora=[0, 0, 0]), UNDECIDED),
    ],
)
def test_a_verdict_needs_an_interval_and_every_graph(found, expected):
    assert verdict(evidence(found)) == expected


def test_a_margin_moves_the_line():
    found = differences(cora=[-2, -2.1, -1.9])
    assert [verdict(evidence(found, above)) for above in (0, -5)] == [FAILED, HELD]


@pytest.mark.parametrize("records", [rows("a", []), rows("a", [1, 2]), rows("b", [1, 2])])
def test_a_claim_without_both_sides_is_not_testable(records):
    assert verdict(evidence(leads(records, "a", ["b"]))) == UNTESTED


def test_an_unknown_comparison_is_refused():
    with pytest.raises(ValueError, match="best"):
        leads(pd.concat([rows("a", [1]), rows("b", [2])]), "a", ["b"], against="worst")


def test_graphs_with_most_seeds_come_first_and_then_the_catalogues_order():
    found = evidence(differences(amine=[1], citeseer=[1], cora=[1], wiki=[1, 2]))
    assert list(found.index) == ["Wiki", "Cora", "CiteSeer", "amine"]
