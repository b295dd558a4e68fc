"""Users' files and objects: every format, files as people save them, and bad input."""

import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

import robust_graphs as rg
from robust_graphs.data import limits
from robust_graphs.data.files import data_folder
from robust_graphs.data.limits import InputError
from robust_graphs.structure.positions import structural_features

IDS = ["007", "7", "1234567890123456789", "NA", "=Ann <b>$x_1", "Zoë, Jr."]
PAIRS = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 2)]
NODES = pd.DataFrame(
    {
        "id": IDS,
        "age": [20.5, 30, None, 40, 50, 61.25],
        "city": ["Oslo", "Rome", "Oslo", "Rome", "Oslo", None],
        "topic": ["cats", "dogs", None, "cats", "dogs", None],
    }
)
EDGES = pd.DataFrame([(IDS[u], IDS[v]) for u, v in PAIRS], columns=["source", "target"])


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def linked(graph):
    return {frozenset(graph.node_ids[end] for end in pair) for pair in graph.edge_index.T.tolist()}


def assert_is_the_sample(graph):
    assert graph.node_ids == IDS and graph.class_names == ["cats", "dogs"]
    assert graph.y.tolist() == [0, 1, -1, 0, 1, -1]
    assert linked(graph) == {frozenset((IDS[u], IDS[v])) for u, v in PAIRS}
    age = ((NODES.age - NODES.age.mean()) / NODES.age.std(ddof=0)).fillna(0)
    expected = np.column_stack([age, NODES.city == "Oslo", NODES.city == "Rome"])
    assert_close(graph.x, torch.tensor(expected).float())


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


SAVED = {
    "plain": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "spaces": lambda f: csv(f, sep=" ", na_rep="?"),
    "semicolons, decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "Excel's sep line": lambda f: "sep=;\n" + csv(f, sep=";"),
    "byte order mark, CRLF": lambda f: "\ufeff" + csv(f, lineterminator="\r\n"),
    "all quoted": lambda f: csv(f, quoting=1),
    "no last newline": lambda f: csv(f).rstrip("\n"),
    "upper-case header": lambda f: csv(f.rename(columns=str.upper)),
    "empty rows": lambda f: "\n" + csv(f).replace("\n", "\n\n,\n", 3) + "\n\n",
    "title": lambda f: "My graph\nExported in May, by me\n\n" + csv(f),
    "title from a spreadsheet": lambda f: "My graph" + "," * (f.shape[1] - 1) + "\n" + csv(f),
    "spaces, title": lambda f: "My graph as it was in May\n" + csv(f, sep=" ", na_rep="?"),
    "comments": lambda f: "# made by a script, today\n#\n" + csv(f),
    "index column": lambda f: csv(f, index=True),
    "trailing commas": lambda f: csv(f, lineterminator=",\n"),
    "header again": lambda f: csv(f[:3]) + csv(f[3:]),
    "reordered columns": lambda f: csv(f[[f.columns[-1], *f.columns[:-1]]]),
    "spaces after commas": lambda f: csv(f, sep="|", quoting=1).replace("|", ", "),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_result(saved, write):
    edges, nodes = write("e.csv", saved(EDGES)), write("n.csv", saved(NODES))
    assert_is_the_sample(rg.read_graph(edges, nodes, label="topic"))


def test_frames_parquet_and_workbooks_give_the_same(tmp_path):
    assert_is_the_sample(rg.read_graph(EDGES, NODES.set_index("id"), label="topic"))
    EDGES.to_parquet(tmp_path / "e.parquet"), NODES.to_parquet(tmp_path / "n.parquet")
    assert_is_the_sample(
        rg.read_graph(tmp_path / "e.parquet", tmp_path / "n.parquet", label="topic")
    )
    with pd.ExcelWriter(book := tmp_path / "graph.XLSX", engine="openpyxl") as writer:
        NODES.to_excel(writer, sheet_name="Nodes", index=False, startrow=2, startcol=1)
        EDGES.to_excel(writer, sheet_name="Edges", index=False)
        for cell in (cell for sheet in writer.book for row in sheet for cell in row):
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    assert_is_the_sample(rg.read_graph(book, book, label="topic"))


def test_networkx_and_its_files_give_the_same(tmp_path):
    graph = nx.DiGraph()
    graph.add_nodes_from((row.pop("id"), row.dropna().to_dict()) for _, row in NODES.iterrows())
    graph.add_edges_from(EDGES.to_numpy())
    nx.write_graphml(graph, tmp_path / "g.graphml"), nx.write_gml(graph, tmp_path / "g.gml")
    for source in (graph, tmp_path / "g.graphml", tmp_path / "g.gml"):
        assert_is_the_sample(rg.read_graph(source, label="topic"))
    assert_is_the_sample(rg.read_graph(graph.subgraph(IDS), NODES, label="topic"))


def test_matrices_in_memory_and_in_files_give_the_same(tmp_path, graph):
    adjacency = sp.coo_array(
        (np.ones(graph.num_edges), graph.edge_index.numpy()), (120, 120)
    ).tocsr()
    x, y = graph.x.numpy(), graph.y.numpy()
    scipy.io.mmwrite(tmp_path / "g.mtx", adjacency)
    scipy.io.savemat(
        tmp_path / "g.mat", {"Network": adjacency, "Words": sp.csc_array(x), "group": np.eye(3)[y]}
    )
    sp.save_npz(tmp_path / "a.npz", adjacency)
    np.savez(
        tmp_path / "g.npz",
        edges=graph.edge_index.T,
        node_features=x,
        labels=y,
        names=np.array([{}]),
    )
    backwards = pd.DataFrame({"id": range(120), "y": y})[::-1]
    for read in (
        rg.read_graph(graph),
        rg.read_graph(rg.read_graph(graph)),
        rg.read_graph(tmp_path / "g.mat", features="Words"),
        rg.read_graph(tmp_path / "g.npz"),
        rg.read_graph(adjacency, backwards, features=x, label="y"),
        rg.read_graph(tmp_path / "g.mtx", backwards, features=sp.csr_array(x), label="y"),
        rg.read_graph(tmp_path / "a.npz", backwards, features=graph.x, label="y"),
    ):
        assert (
            read.x.equal(graph.x)
            and read.y.equal(graph.y)
            and read.edge_index.equal(graph.edge_index)
        )


def test_features_in_a_file_of_their_own(write):
    edges, expected = (
        write("e.txt", "a b\nb c\n"),
        torch.tensor([[1.0, 0, 1], [0, 1, 0], [0, 0, 0]]),
    )
    for name, text in {
        "ids.json": json.dumps({"b": [1], "a": [2, 0, 2], "c": []}),
        "words.json": json.dumps({"a": ["x", "z"], "b": ["y"]}),
        "vectors.json": json.dumps({"c": [0, 0, 0], "a": [1, 0, 1], "b": [0, 1, 0]}),
        "rows.csv": "Value,Feature,Node\n1,0,a\n1.0,2,a\n1,1,b\n",
        "bare rows.txt": "a 0 1\na 2 1\nb 1 1\n",
        "more.csv": "note;node;feature;value\nx;a;0;1,0\nx;a;2;1\nx;b;1;1\n",
        "pairs.csv": "id,word\na,x\nb,y\na,z\n",
        "table.csv": "id,p,q,r\nc,0,0,0\na,1,0,1\nb,0,1,0\n",
    }.items():
        nodes = pd.DataFrame({"id": list("abc"), "secret": [1, 2, 3]})
        assert rg.read_graph(edges, nodes, features=write(name, text)).x.equal(expected), name


def test_the_id_and_the_label_never_become_features(text_model):
    count = 30
    nodes = pd.DataFrame({"name": [f"n {n}" for n in range(count)], "kind": ["a", "b", "c"] * 10})
    nodes = nodes.assign(
        copy=nodes.name, code=[7, 8, 9] * 10, user_id=range(500, 530), size=range(count)
    )
    nodes["bio"] = [
        f"likes {'cats' if n % 2 else 'tax law'} since {1990 + n}" for n in range(count)
    ]
    edges = pd.DataFrame({"a": nodes.name[:-1].array, "b": nodes.name[1:].array})
    graph = rg.read_graph(edges, nodes, label="kind", text_model=text_model)
    assert [(s["column"], s["kind"]) for s in json.loads(graph.recipe)] == [
        ("size", "number"),
        ("bio", "text"),
    ]
    text = graph.x[:, 1:]
    assert text[1] @ text[3] > text[1] @ text[2] + 0.2
    assert "the label again: code" in graph.summary and "an identifier: user_id" in graph.summary
    with pytest.raises(InputError, match="is the label"):
        rg.read_graph(edges, nodes, label="kind", columns=["size", "KIND"])


def test_the_summary_says_what_was_done(write):
    edges = write(
        "e.csv", "from,to,Weight,when\n1,2,2.5,x\n2,1,1,x\n1,2,1,x\n3,3,1,x\n2,3,1,x\n3,4,0,x\n"
    )
    graph = rg.read_graph(
        edges, write("n.csv", "id,y,f\n1,0,1\n2,0.0,\n3,1,3\n4,1,NA\n5,-1,2\n"), label="y"
    )
    for fact in (
        "5 nodes, 2 edges, 1 features, 2 classes",
        "1 edges listed one way and 1 both ways",
        "1 duplicates and 1 self-loops",
        "Weights: 0 to 2.5, not used; 1 edges of weight 0 dropped",
        "Isolated nodes: 2",
        "Missing values: f (2)",
        "Classes: 0 (2), 1 (2)",
        "Unlabelled nodes: 1 (blank or -1)",
        "Edge columns not used: when",
    ):
        assert fact in graph.summary


def test_minus_one_is_a_class_beside_only_one_other_and_missing_overrides(write):
    edges = write("e.txt", "1 2\n3 4\n5 6\n")

    def classes(labels, **options):
        nodes = pd.DataFrame({"id": range(1, 7), "y": labels})
        return rg.read_graph(edges, nodes, label="y", **options).class_names

    assert classes([-1, 1] * 3) == ["-1", "1"] and classes([-1, 0, 1] * 2) == ["0", "1"]
    assert classes([-1, 0, 1] * 2, missing=[]) == ["-1", "0", "1"]
    assert classes(["NA", "EU", "?"] * 2, missing=["?"]) == ["EU", "NA"]


def test_structural_features_are_recomputed_on_an_attacked_graph(graph):
    read = rg.read_graph(Data(edge_index=graph.edge_index, y=graph.y, num_nodes=120))
    seen = []

    class Spy:
        def fit(self, *_):
            pass

        def predict(self, graph):
            seen.append(graph)
            return torch.zeros(120, dtype=torch.long)

    rg.evaluate(read, [Spy()], ["edge_removal:0.5", "nettack_evasion:2"], seeds=1, jobs=1)
    for attacked in seen:
        assert not attacked.edge_index.equal(read.edge_index)
        assert_close(attacked.x, structural_features(attacked.edge_index, 120))
    assert rg.evaluate(read, ["prototypes"], seeds=3, jobs=1).value.mean() > 55


def test_another_table_is_read_in_the_way_that_the_model_was_fitted():
    graph = rg.read_graph(EDGES, NODES, label="topic")
    model = rg.classifier("prototypes").fit(graph, graph.y >= 0, graph.y[graph.y >= 0])
    later = NODES.assign(age=NODES.age + 10, city=NODES.city.replace("Oslo", "Bern")).drop(
        columns="topic"
    )
    with pytest.raises(ValueError, match="like=model"):
        model.predict(rg.read_graph(EDGES, later))
    x = rg.read_graph(EDGES, later[later.columns[::-1]], like=model).x
    assert_close(x[:2, 0], graph.x[:2, 0] + 10 / NODES.age.std(ddof=0))
    assert not x[:, 1].any() and x[:, 2].equal(graph.x[:, 2])


GOOD_EDGES, GOOD_NODES = "source,target\na,b\nb,c\nc,d\n", "id,y,f\na,p,1\nb,p,2\nc,q,3\nd,q,4\n"


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        (
            GOOD_EDGES + "\nd,x\n",
            GOOD_NODES,
            r"e.csv, row 6: the node 'x' is not in .*n.csv. Add a row",
        ),
        (GOOD_EDGES + "A,d\n", GOOD_NODES, "row 5: .* must match exactly, and there is a 'a'"),
        (GOOD_EDGES + "d", GOOD_NODES, "e.csv, row 5: .* cut off .* Complete"),
        (GOOD_EDGES + "d,\n", GOOD_NODES, "row 5: an end of the edge is missing"),
        (GOOD_EDGES + 'd,"a', GOOD_NODES, "e.csv.* cut off"),
        (GOOD_EDGES + "a,b,c\n", GOOD_NODES, "row 5: 3 cells"),
        ("", GOOD_NODES, "e.csv is empty"),
        ("\n  \n", GOOD_NODES, "e.csv has no rows"),
        ("source,target\n", GOOD_NODES, "header but no rows"),
        ("n,x,z\n1,a,b\n", GOOD_NODES, "Say which two"),
        ("source,target,weight\na,b,-1\n", GOOD_NODES, "row 2: the weight '-1'"),
        ("left,right\nann,bo\nbo,cy\n", None, "could be a header or an edge"),
        (GOOD_EDGES + "d,B\n", None, "row 2: 'b' differs from 'B' only in case"),
        (GOOD_EDGES, GOOD_NODES + "b,q,5\n", "n.csv, row 6: the id 'b' is already in row 3. Merge"),
        (GOOD_EDGES, GOOD_NODES + "e,q", "n.csv, row 6: 2 cells .* cut off"),
        (GOOD_EDGES, GOOD_NODES + ",q,1\n", "row 6: 'id' is empty"),
        (
            GOOD_EDGES,
            GOOD_NODES + "e,r,5\n",
            "n.csv, row 6: the class 'r' has only 1 of the 2 .* label more",
        ),
        (GOOD_EDGES, GOOD_NODES + "e,Q,5\n", "row 6: the class 'Q' differs from 'q' only in case"),
        (
            GOOD_EDGES,
            GOOD_NODES + "e,q,5\nf,q,6 kg\n",
            "row 7: '6 kg' in column 'f' is not a number",
        ),
        (GOOD_EDGES, GOOD_NODES + 'e,q,"1,234"\n', "row 6: '1,234' .* Set decimal"),
        (GOOD_EDGES, GOOD_NODES.replace("y,f", "y,y"), "two columns are called 'y'"),
        (
            GOOD_EDGES,
            GOOD_NODES.replace("y,f", "z,f"),
            "no column 'y'. Set label to one of: 'z', 'f'",
        ),
        (GOOD_EDGES, GOOD_NODES.replace("q", "p"), "1 different values"),
        (GOOD_EDGES, (GOOD_NODES + "é,q,1\n").encode("cp1252"), "row 6: this is not UTF-8"),
        (GOOD_EDGES, GOOD_NODES.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_named_with_its_row_and_a_remedy(edges, nodes, message, write):
    with pytest.raises(InputError, match=message):
        rg.read_graph(write("e.csv", edges), nodes and write("n.csv", nodes), label=nodes and "y")


def test_dates_totals_and_decomposed_accents(write):
    def read(*dates, last=""):
        rows = "".join(f"{node};{date}\n" for node, date in zip("aéc", dates, strict=True))
        return rg.read_graph(
            write("e.csv", "from,to\na,e\u0301\nc,a"), write("n.csv", f"id;on\n{rows}{last}")
        )

    iso = read("2024-01-02", "2024-03-31", "2025-02-01")
    assert iso.node_ids == list("aéc") and iso.x.flatten().argsort().tolist() == [0, 1, 2]
    for other in (
        read("2.1.2024", "31.03.2024", "1.2.2025", last="Total;3"),
        read("1/2/2024", "3/31/2024", "2/1/2025"),
        read("Jan 2, 2024", "Mar 31, 2024", "Feb 1, 2025"),
    ):
        assert other.x.equal(iso.x)
    with pytest.raises(InputError, match=r"row 2: '1/2/2024' .* day or its month first"):
        read("1/2/2024", "3/3/2024", "2/1/2025")


def test_the_remedies_work(write):
    edges = write("e.csv", GOOD_EDGES + "d,x\n")
    nodes = write("n.csv", GOOD_NODES + 'e,r,"1,234"\n')
    graph = rg.read_graph(edges, nodes, label="y", add_unknown=True, min_labels=1, decimal=".")
    assert graph.node_ids == list("abcdex") and graph.y.tolist() == [0, 0, 1, 1, 2, -1]
    assert graph.x.argmax() == 4
    names = write("names.csv", "left,right\nann,bo\nbo,cy\n")
    assert rg.read_graph(names, source="left", target="right").node_ids == ["ann", "bo", "cy"]
    assert rg.read_graph(names, source=1, target=2).num_nodes == 5


@pytest.mark.parametrize("suffix", ["graphml", "gml", "mtx", "mat", "npz", "xlsx", "parquet"])
def test_a_cut_off_file_of_any_format_is_named(suffix, tmp_path):
    path, graph = tmp_path / f"g.{suffix}", nx.karate_club_graph()
    adjacency, frame = nx.to_scipy_sparse_array(graph), nx.to_pandas_edgelist(graph)
    writers = {
        "graphml": lambda: nx.write_graphml(graph, path),
        "gml": lambda: nx.write_gml(graph, path),
        "mtx": lambda: scipy.io.mmwrite(path, adjacency),
        "mat": lambda: scipy.io.savemat(path, {"A": adjacency}),
        "npz": lambda: sp.save_npz(path, adjacency),
        "xlsx": lambda: frame.to_excel(path),
        "parquet": lambda: frame.to_parquet(path),
    }
    writers[suffix]()
    assert rg.read_graph(path).num_edges == 2 * 78
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"g.{suffix}.* cut off"):
        rg.read_graph(path)


def test_nothing_is_unpickled(tmp_path, write):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(tmp_path / "g.npz", adj=np.array([Trap()]))
    for path in (
        tmp_path / "g.npz",
        write("g.pkl", pickle.dumps(Trap())),
        write("h.npz", pickle.dumps(Trap())),
    ):
        with pytest.raises(InputError, match="pickle"):
            rg.read_graph(path)
    assert not (tmp_path / "ran").exists()


def test_sizes_past_the_limits_are_refused_before_allocating(write, monkeypatch):
    edges = write("e.txt", "1 2\n2 3\n")
    huge = write(
        "g.mtx", "%%MatrixMarket matrix coordinate pattern general\n2000000000 2000000000 1\n1 2\n"
    )
    for arguments in ({"edges": huge}, {"edges": edges, "features": {"1": [10**12], "2": []}}):
        with pytest.raises(InputError, match="the limit is"):
            rg.read_graph(**arguments)
    monkeypatch.setattr(limits, "MAX_BYTES", 4)
    with pytest.raises(InputError, match="8 bytes, and the limit is 4"):
        rg.read_graph(edges)


@pytest.mark.parametrize(
    ("files", "columns", "counts"),
    [
        ("cora_linqs/cora.cites", {}, (2708, 5278, 1433, 7)),
        (
            "facebook_pages/facebook_edges.csv facebook_target.csv facebook.json",
            {"label": "page_type"},
            (22470, 170823, 4714, 4),
        ),
        (
            "twitch_ptbr/PTBR_edges.csv PTBR_target.csv PTBR.json",
            {"label": "mature", "id": "new_id"},
            (1912, 31299, 3169, 2),
        ),
        (
            "twitch_engb/edges.csv target.csv features.csv",
            {"label": "target"},
            (7126, 35324, 3170, 2),
        ),
        ("nba/nba_relationship.txt nba.csv", {"label": "SALARY"}, (403, 10621, 96, 2)),
        ("quakers/quaker-edges.csv quaker-nodes.csv", {}, (96, 162, 388, 0)),
        ("quakers/quakers-network.graphml", {}, (96, 162, 130, 0)),
        ("gml/polbooks.gml", {"label": "value"}, (105, 441, 130, 3)),
        ("gml/football.gml", {"label": "value"}, (115, 613, 130, 12)),
        ("mat/webkb.mat", {}, (877, 1388, 1703, 5)),
        ("mat/Flickr.mat", {}, (7575, 239738, 12047, 9)),
        ("mtx/chesapeake.mtx", {}, (39, 170, 130, 0)),
    ],
)
def test_public_graphs_load_with_their_published_counts(files, columns, counts, require_files):
    first, *others = files.split()
    require_files(f"user_formats/{first}")
    edges = data_folder() / "user_formats" / first
    paths = dict(zip(("nodes", "features"), map(edges.with_name, others), strict=False))
    graph = rg.read_graph(edges, **paths, **columns)
    assert (
        graph.num_nodes,
        graph.num_edges // 2,
        graph.num_features,
        len(graph.class_names),
    ) == counts
