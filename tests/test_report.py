from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap

from robust_graphs.data.catalogue import PAPER_SOURCES
from robust_graphs.experiments.records import IDENTITY, read_records
from robust_graphs.experiments.sources import MIRRORED_SOURCES, mirrored, setting
from robust_graphs.report.export import save_table
from robust_graphs.report.published import published
from robust_graphs.report.study import Study, measurements
from robust_graphs.report.tables import coverage, paired_leads, results_table

RECORDS = Path(__file__).parents[1] / "figures/paper/records"


def rows(method, values, **columns):
    shared = {"dataset": "pubmed", "task": "node", "metric": "accuracy", "method": method} | columns
    return measurements(
        shared | {"seed": seed, "value": value} for seed, value in enumerate(values)
    )


def test_cells_give_mean_deviation_seeds_and_only_a_matching_published_value():
    removal = {"threat": "edge_removal", "budget": 0.4}
    records = pd.concat(
        [
            rows("sa2gfm", [70, 72, 74]),
            rows("sa2gfm", [65], **removal),
            rows("sa2gfm", [50], threat="edge_removal", budget=0.8),
            rows("prototypes", [60, 62], **removal),
        ]
    )
    table = results_table(records, ["Method"], published=published("sa2gfm", "1"))
    assert list(table.columns) == ["clean", "edge removal 0.4", "edge removal 0.8"]
    assert table.loc["SA²GFM"].tolist() == ["72.0 ± 2.0 (n=3)", "65.0 (n=1) [60.1]", "50.0 (n=1)"]
    assert table.loc["Prototypes"].tolist() == ["not run", "61.0 ± 1.4 (n=2)", "not run"]


def test_a_dataset_with_no_record_says_so_in_a_table_and_under_a_figure():
    records, wanted = pd.concat([rows("gcn", [70, 72]), rows("gat", [60])]), ["wiki", "cora"]
    down = results_table(records, datasets=wanted)
    assert (
        down.clean.tolist()
        == ["not run"] * 2 + ["71.0 ± 1.4 (n=2)", "60.0 (n=1)"] + ["not run"] * 2
    )
    across = results_table(records, ["Method"], ["Dataset"], datasets=wanted)
    assert across.loc["GAT"].to_dict() == {
        "Cora": "not run",
        "PubMed": "60.0 (n=1)",
        "Wiki": "not run",
    }
    assert coverage(records, wanted) == "PubMed (n=2). Not run: Wiki, Cora."


def test_rgibs_published_cora_matches_only_the_public_split():
    assert set(published("rgib", "II").dataset) == {
        "cora-planetoid",
        "citeseer",
        "cora-ml",
        "pubmed",
    }


def test_a_cell_that_the_paper_leaves_empty_gets_no_brackets():
    table = results_table(rows("dgi-svd", [75]), published=published("rgib", "II"))
    assert table.iloc[0, 0] == "75.0 (n=1)"


def test_different_measurements_are_never_averaged_into_one_cell():
    with pytest.raises(ValueError, match="share a cell"):
        results_table(pd.concat([rows("gcn", [1], shots=1), rows("gcn", [2], shots=5)]))


def test_labels_stay_text_in_every_format(tmp_path):
    table = pd.DataFrame({"a_b": ["-1.5", "5%"]}, pd.Index(["=SUM(A1)", "<b>|$x"], name="method"))
    save_table(table, tmp_path / "table", "A caption.")
    csv, markdown, latex = (
        (tmp_path / f"table.{kind}").read_text() for kind in ("csv", "md", "tex")
    )
    assert csv.splitlines() == ["method,a_b", "'=SUM(A1),-1.5", "<b>|$x,5%"]
    assert r"| \<b\>\|\$x | 5% |" in markdown
    assert (
        r"method & a\_b \\" in latex
        and r"\textless{}b\textgreater{}\textbar{}\$x & 5\% \\" in latex
    )


def test_only_the_full_profiles_compute_records(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    with pytest.raises(FileNotFoundError, match="paper profile"):
        Study("quick", jobs=1).records("table", list)
    Study("paper", jobs=1).records("table", lambda: [rows("gcn", [70])])
    for study in (Study("quick", jobs=1), Study("paper", jobs=1, compute=[])):
        assert study.records("table", lambda: 1 / 0).value.tolist() == [70]
    assert Study("smoke", jobs=1).records("table", lambda: [rows("gcn", [1])]).value.tolist() == [1]
    assert read_records(tmp_path / "figures/paper/records/table.csv").value.tolist() == [70]


def test_a_paper_run_measures_and_flattens_only_what_its_records_lack(tmp_path, monkeypatch):
    asked = []

    def measure(seed, dataset):
        asked.append((seed, dataset))
        yield {"metric": "size", "value": seed}

    study = Study("paper", output=tmp_path, jobs=1)
    study.measured("sizes", measure, seed=[0], dataset=["a", "b"])
    records = study.measured("sizes", measure, seed=[0, 1], dataset=["a", "b"])
    assert asked == [(0, "a"), (0, "b"), (1, "a"), (1, "b")] and records.value.sum() == 2
    assert [study.arrays("points", lambda n=n: {"x": n})["x"] for n in (1, 2)] == [1, 1]

    monkeypatch.setenv("ROBUST_GRAPHS_RECOMPUTE", "1")
    study = Study("paper", output=tmp_path, jobs=1)
    study.measured("sizes", measure, seed=[0], dataset=["a"])
    assert len(asked) == 5 and study.arrays("points", lambda: {"x": 3})["x"] == 3


@pytest.mark.parametrize("path", sorted(RECORDS.glob("*.csv")), ids=lambda path: path.stem)
def test_committed_records_open_and_name_a_clean_commit(path):
    records = read_records(path)
    assert len(records) and not records.duplicated(IDENTITY).any()
    assert records.commit.str.fullmatch("[0-9a-f]{7,}").all() and (records.seed < 100).all()


def test_a_published_mean_printed_under_two_captions_is_starred():
    copied, own = (published("sa2gfm", number) for number in ("D.1", "D.5"))
    assert copied.repeated.all() and published("sa2gfm", "D.14").repeated.all()
    assert own.repeated.mean() < 0.05  # Table 1 repeats D.5, but under the same caption
    noisy = rows("gcn", [70], dataset="cora", threat="feature_noise", budget=0.4)
    assert results_table(noisy, published=copied).iloc[0, 0] == "70.0 (n=1) [42.9*]"


def test_paired_leads_use_shared_seeds_and_agree_with_scipys_bootstrap():
    ours, theirs = [70, 60, 80, 75, 66, 90], [69, 57, 78, 71, 66]
    leads = paired_leads(pd.concat([rows("sa2gfm", ours), rows("gcn", theirs)]), "SA²GFM")
    lead = leads.loc["PubMed", "clean", "GCN"]
    expected = bootstrap([[1, 3, 2, 4, 0]], np.mean, method="percentile", rng=0).confidence_interval
    assert (lead.lead, lead.n) == (2, 5) and (lead.low, lead.high) == pytest.approx(
        expected, abs=0.21
    )


def test_no_target_is_among_its_sources_and_stand_ins_keep_the_papers_setting():
    for target, sources in PAPER_SOURCES.items():
        ours = MIRRORED_SOURCES[mirrored(target)]
        assert mirrored(target) not in ours and target not in sources
        crosses = target in ("ogbn-home", "wiki-cs", "ogbn-arxiv")
        assert (
            setting(target, sources)
            == setting(mirrored(target), ours)
            == f"cross-{'domain' if crosses else 'dataset'}"
        )
