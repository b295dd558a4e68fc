"""The robust-graphs command."""

import html
import subprocess
import sys
from pathlib import Path

import networkx as nx
import openpyxl
import pandas as pd
import pytest
import torch

import robust_graphs as rg
from robust_graphs.cli.command import main
from robust_graphs.data.edges import one_direction
from robust_graphs.report import node_tables
from robust_graphs.report.vulnerability import vulnerable_nodes

CLASSES = ["=SUM(A1)", "<script>alert(1)</script>", "_$x^$"]
GRAPH = ["edges.csv", "--nodes", "nodes.csv", "--label", "topic"]


@pytest.fixture
def files(graph, tmp_path, monkeypatch):
    """Write the planted graph with awkward ids and classes, and half of its labels. Returns the truth."""
    monkeypatch.chdir(tmp_path)
    ids = pd.Series(
        ["007", "7", "1234567890123456789", "=1+1", *(f"<i>${n}_$" for n in range(116))]
    )
    truth = pd.Series([CLASSES[c] for c in graph.y], ids)
    nodes = (
        pd.DataFrame(graph.x.numpy())
        .add_prefix("w")
        .assign(id=ids, topic=[*truth[:60], *[""] * 60])
    )
    nodes.to_csv("nodes.csv", index=False)
    u, v = one_direction(graph.edge_index).numpy()
    pd.DataFrame({"source": ids[u].array, "target": ids[v].array}).to_csv("edges.csv", index=False)
    return truth


def test_predict_returns_ids_and_classes_as_typed_and_never_as_formulas(files, capsys):
    for suffix in ("parquet", "csv", "xlsx"):
        assert main(["predict", *GRAPH, "-o", f"out.{suffix}"]) == 0
    assert "120 nodes" in capsys.readouterr().out
    table = pd.read_parquet("out.parquet")
    assert list(table) == ["id", "class", "confidence"] and list(table.id) == list(files.index)
    right = table["class"].array == files.array
    assert right[:60].all() and right[60:].mean() > 0.8 and table.confidence.between(1 / 3, 1).all()
    lines = Path("out.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines[1:5]] == [
        "007",
        "7",
        "1234567890123456789",
        "'=1+1",
    ]
    assert lines[1] == "007,'=SUM(A1),1"
    cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows(min_row=2, max_col=2))
    assert [row[0].value for row in cells] == list(files.index)
    assert {cell.data_type for row in cells for cell in row} == {"s"}


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
@pytest.mark.parametrize("awkward", ["plain", "a,b", "a\tb", 'say "hi"', "two\nlines", "Zoë"])
def test_written_text_and_numbers_read_back_exactly(tmp_path, name, separator, awkward):
    table = pd.DataFrame({"id": ["007", awkward], "z0": pd.Series([1 / 3, -2e-9], dtype="float32")})
    node_tables.write(table, tmp_path / name)
    assert pd.read_csv(tmp_path / name, sep=separator, dtype=dict(table.dtypes)).equals(table)


@pytest.mark.parametrize("command", ["predict", "embed"])
def test_a_saved_model_gives_the_same_file(command, files):
    assert main([command, *GRAPH, "-o", "first.csv", "--save", "model.safetensors"]) == 0
    assert main([command, *GRAPH, "-o", "second.csv", "--model", "model.safetensors"]) == 0
    assert Path("first.csv").read_text() == Path("second.csv").read_text()
    assert len(pd.read_csv("first.csv")) == 120
    unlabelled = [command, *GRAPH[:3], "-o", "third.csv", "--model", "model.safetensors"]
    assert main(unlabelled) == 0 and pd.read_csv("third.csv")[60:].equals(
        pd.read_csv("first.csv")[60:]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", *GRAPH, "-o", "nodes.csv"], "already an input"),
        (["predict", *GRAPH, "--save", "edges.csv"], "already an input"),
        (["predict", *GRAPH, "-o", "out.pdf"], "must end in"),
        (["predict", *GRAPH, "--method", "gcnn"], "Did you mean 'gcn'"),
        (["predict", *GRAPH, "--model", "nodes.csv"], "not a saved"),
        (["predict", "edges.csv"], "--label"),
        (["embed", "nothing.csv"], "is not a file"),
        (["audit", *GRAPH, "-o", "."], "is a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(arguments, message, files, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(arguments) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_audit_writes_one_page_in_which_users_text_stays_text(files):
    options = ["--seeds", "1", "--methods", "prototypes", "--threats", "clean", "adaptive:1"]
    assert main(["audit", *GRAPH, *options]) == 0
    page = Path("audit.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<i>" not in page and 'src="http' not in page
    assert CLASSES[1] in html.unescape(page) and "<i>$" in html.unescape(page)
    assert page.count("data:image/png") == 3 and "adaptive 1" in page and "SkipNet" not in page
    assert {path.name for path in Path().iterdir()} == {"audit.html", "edges.csv", "nodes.csv"}


def test_notebooks_are_copied_out_with_their_records_and_edits_are_kept(tmp_path):
    assert main(["notebooks", str(tmp_path)]) == 0
    mine = tmp_path / "notebooks/14_your_own_graph.ipynb"
    assert mine.exists() and (tmp_path / "figures/paper/records/rgib_table_2.csv").exists()
    mine.write_text("my edits")
    assert main(["notebooks", str(tmp_path)]) == 0 and mine.read_text() == "my edits"


def test_help_imports_nothing_heavy():
    script = (
        "import sys, robust_graphs.cli.command; print({'torch', 'pandas', 'numpy'} & "
        "set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "shape",
    [
        nx.path_graph(4),
        nx.star_graph(30),
        nx.complete_bipartite_graph(6, 6),
        nx.disjoint_union_all([nx.cycle_graph(5), nx.path_graph(2), nx.empty_graph(5)]),
        nx.empty_graph(8),
    ],
    ids=["tiny", "star", "heterophilous", "disconnected", "edgeless"],
)
def test_odd_graphs_run_through_everything_that_an_audit_does(shape):
    labels = pd.DataFrame({"id": list(shape), "side": [2 * n >= len(shape) for n in shape]})
    graph = rg.read_graph(shape, labels, label="side")
    threats = [
        "clean",
        "feature_noise_all",
        "edge_removal",
        "nettack_poisoning",
        "nettack_evasion",
        "adaptive",
    ]
    runs = rg.evaluate(
        graph, ["label-propagation", "sa2gfm-plus"], threats, seeds=1, shots=1, jobs=1
    )
    assert runs.threat.nunique() == 6 and runs.value.between(0, 100).all()
    model = rg.classifier("sa2gfm-plus").fit(graph, graph.y >= 0, graph.y)
    assert len(vulnerable_nodes(model, graph, steps=3)) == (len(shape) + 1) // 2
    assert rg.encoder("rgib-plus").fit(graph).embed(graph).isfinite().all()


def test_the_flips_named_for_a_vulnerable_node_overturn_it(graph):
    model = rg.classifier("gcn", epochs=50).fit(graph, range(15), graph.y[:15])
    (row,) = vulnerable_nodes(model, graph, count=1, max_flips=6).to_dict("records")
    pairs = torch.tensor([(int(row["id"]), int(v)) for v in row["edges flipped to"].split(", ")]).T
    after = model.predict(rg.attacks.Edits("", 120, pairs).apply(graph))[int(row["id"])]
    assert pairs.shape[1] <= row["flips"] and str(after.item()) == row["becomes"] != row["class"]
