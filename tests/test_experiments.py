import signal
import subprocess
import sys
import textwrap

import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import robust_graphs as rg
from oracles import pair_set
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.toy import planted_partition
from robust_graphs.experiments import fewshot
from robust_graphs.experiments.grid import Threat
from robust_graphs.experiments.probes import LinkSplit, community_nmi
from robust_graphs.experiments.records import COLUMNS, merge_records, read_records
from robust_graphs.experiments.sources import other_bundled_names
from robust_graphs.experiments.splits import few_shot_split
from robust_graphs.experiments.sweep import SweepError
from robust_graphs.experiments.threats import THREATS, attacked_graph
from robust_graphs.experiments.unsupervised import THREATS as ENCODER_THREATS


@pytest.fixture
def spy():
    class Spy:
        """A user's own model, which notes each graph that it is shown."""

        calls = []  # noqa: RUF012 (shared by the sweep's copies)

        def fit(self, graph, *_):
            self.calls.append(("fit", graph))

        def predict(self, graph):
            self.calls.append(("use", graph))
            return torch.zeros(graph.num_nodes, dtype=torch.long)

        def embed(self, graph):
            self.calls.append(("use", graph))
            return graph.x

    return Spy()


def test_splits_are_balanced_disjoint_and_skip_unlabelled_nodes():
    y = torch.arange(5000) % 4 - 1
    split = few_shot_split(y, shots=5, seed=1)
    assert y[split.support].tolist() == [0] * 5 + [1] * 5 + [2] * 5
    assert (
        torch.cat([split.support, split.queries]).sort().values.equal((y >= 0).nonzero().flatten())
    )
    assert len(split.targets) == 300 and torch.isin(split.targets, split.queries).all()
    assert len(split.known) == 375 and (y[split.known] >= 0).all()
    with pytest.raises(ValueError, match="Class 1 has 2 labelled"):
        few_shot_split(torch.tensor([0] * 9 + [1] * 2))


def test_each_threat_changes_what_it_says(graph):
    split = few_shot_split(graph.y)
    for name, budget in THREATS.items():
        if name.startswith("adaptive"):
            continue
        attacked = attacked_graph(graph, Threat(name, budget), split, seed=0)
        rows = set((attacked.x != graph.x).any(1).nonzero().flatten().tolist())
        flips = pair_set(attacked.edge_index) ^ pair_set(graph.edge_index)
        assert rows == {
            "feature_noise": set(split.support.tolist()),
            "feature_noise_all": set(range(120)),
        }.get(name, set())
        assert len(flips) == {
            "edge_removal": int(0.2 * graph.num_edges),
            "nettack_evasion": 45,
            "nettack_poisoning": 45,
        }.get(name, 0)
        if name.startswith("nettack"):
            victims = split.targets if name == "nettack_evasion" else split.support
            assert all(pair & set(victims.tolist()) for pair in flips)


@pytest.mark.parametrize("threat", [name for name in THREATS if "adaptive" not in name])
def test_a_classifier_sees_no_labels_and_the_clean_graph_only_under_evasion(threat, graph, spy):
    rg.evaluate(graph, {"first": spy, "second": spy}, [threat], seeds=1, jobs=1)
    assert all(set(seen.keys()) == {"x", "edge_index"} for _, seen in spy.calls)
    fitted, used, *second = (fingerprint([seen.x, seen.edge_index]) for _, seen in spy.calls)
    clean = fingerprint([graph.x, graph.edge_index])
    assert second == [fitted, used]
    assert (used == clean) == (threat == "clean")
    assert fitted == (clean if threat == "nettack_evasion" else used)


@pytest.mark.parametrize("threat", ["clean", "pgd:0.05", "pgd_poisoning:0.05"])
def test_test_edges_leave_the_graph_before_training_and_attack(threat, graph, spy):
    rg.evaluate_encoders(graph, [spy], [threat], seeds=1, task="link", jobs=1)
    (_, fitted), (_, used) = spy.calls
    links = LinkSplit.of(graph)
    held_out, non_edges = (pair_set(half) for half in links.test.chunk(2, dim=1))
    assert held_out <= pair_set(graph.edge_index) and not non_edges & pair_set(graph.edge_index)
    assert len(held_out) == graph.num_edges // 20 and not pair_set(links.test) & pair_set(
        links.train
    )
    assert pair_set(links.graph.edge_index) == pair_set(graph.edge_index) - held_out
    assert torch.equal(
        fitted.edge_index, (used if "poisoning" in threat else links.graph).edge_index
    )
    assert (
        len(pair_set(used.edge_index) ^ pair_set(links.graph.edge_index)) <= 0.025 * graph.num_edges
    )
    assert set(fitted.keys()) == set(used.keys()) == {"x", "edge_index"}


def test_probes_score_perfect_and_useless_embeddings():
    graph = planted_partition(600, homophily=1)
    perfect, noise = (
        torch.eye(3)[graph.y],
        torch.randn(600, 3, generator=torch.Generator().manual_seed(0)),
    )
    assert community_nmi(perfect, graph) == pytest.approx(100) and community_nmi(noise, graph) < 3
    links = LinkSplit.of(graph)
    assert links.auc(perfect / 1000) > 75 and 40 < links.auc(noise) < 60


def test_every_encoder_threat_gives_a_record(graph):
    threats = [f"{name}:0.02" if default else name for name, default in ENCODER_THREATS.items()]
    runs = rg.evaluate_encoders(graph, [rg.encoder("gae", epochs=5)], threats, seeds=1, jobs=1)
    assert list(runs[runs.metric == "accuracy"].threat) == list(ENCODER_THREATS)
    assert runs.value.between(0, 100).all()


def evaluate(graph, **options):
    methods = ["prototypes", rg.classifier("gcn", epochs=5)]
    return rg.evaluate(
        graph, methods, ["clean", "edge_removal:0.4"], seeds=2, **{"jobs": 1} | options
    )


def test_workers_give_the_same_records_with_seeds_outermost(graph, tmp_path, monkeypatch):
    records = []
    for jobs in (1, 2):
        monkeypatch.setenv("ROBUST_GRAPHS_CACHE", str(tmp_path / str(jobs)))
        records.append(evaluate(graph, jobs=jobs).drop(columns="seconds"))
    assert_frame_equal(*records)
    assert records[0].seed.is_monotonic_increasing and len(records[0]) == 12
    assert set(records[0].settings) == {"{}", '{"epochs": 5}'}


def test_the_cache_answers_a_repeat_and_never_a_changed_question(graph, empty_cache, monkeypatch):
    first = evaluate(graph)
    monkeypatch.setattr(fewshot._Trial, "score", lambda *_: 1 / 0)
    assert_frame_equal(evaluate(graph), first)
    relabelled = graph.clone()
    relabelled.y[0] = 1
    for changed in ({"graph": relabelled}, {"shots": 4}, {"task": "graph"}):
        with pytest.raises(SweepError, match="8 runs failed"):
            evaluate(**{"graph": graph} | changed)


def test_a_run_killed_halfway_resumes(graph, empty_cache, monkeypatch):
    script = """
        import os, signal
        import robust_graphs as rg
        from robust_graphs.data.toy import planted_partition
        from robust_graphs.experiments.fewshot import _Trial

        score = _Trial.score
        _Trial.score = lambda trial, threat: (
            os.kill(os.getpid(), signal.SIGKILL) if trial.seed == 2 else score(trial, threat)
        )
        rg.evaluate(planted_partition(), ["prototypes"], seeds=4, jobs=1)
    """
    assert (
        subprocess.run([sys.executable, "-c", textwrap.dedent(script)]).returncode
        == -signal.SIGKILL
    )
    computed, score = [], fewshot._Trial.score
    monkeypatch.setattr(
        fewshot._Trial, "score", lambda t, threat: computed.append(t.seed) or score(t, threat)
    )
    resumed = rg.evaluate(graph, ["prototypes"], seeds=4, jobs=1)
    assert computed == [2, 3]
    monkeypatch.setenv("ROBUST_GRAPHS_CACHE", str(empty_cache / "other"))
    assert resumed.value.equals(rg.evaluate(graph, ["prototypes"], seeds=4, jobs=1).value)


def test_a_failing_run_is_named_and_the_others_are_kept(graph, spy):
    spy.predict = lambda graph: torch.zeros(3)
    with pytest.raises(
        SweepError, match=r"method Spy, threat clean.*a class for each node"
    ) as error:
        rg.evaluate(graph, [spy, "prototypes"], seeds=1, jobs=1)
    assert set(error.value.records.method) == {"prototypes"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threats": ["netack_evasion:3"]}, "Did you mean 'nettack_evasion'"),
        ({"threats": ["nettack_evasion:0.5"]}, "like 'nettack_evasion:3'"),
        ({"threats": ["clean:1"]}, "no valid budget"),
        ({"methods": ["gcn", "gcn"]}, "both called"),
        ({"methods": ["sa2gfm"], "sources": [planted_partition()]}, "among its own sources"),
        ({"methods": [rg.classifier("gcn", task="graph")]}, "Pass task='graph' to the sweep"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_a_bad_request_is_refused_before_any_run(graph, options, message):
    with pytest.raises(ValueError, match=message):
        rg.evaluate(graph, **{"methods": ["prototypes"]} | options)


def test_default_sources_leave_out_the_target():
    assert other_bundled_names(rg.load("cora")) == [
        "citeseer",
        "pubmed",
    ]


def test_a_pretrained_model_keeps_its_own_sources(graph):
    model = rg.classifier("sa2gfm", prompts="none", epochs=1, pretrain_epochs=1)
    model.pretrain([planted_partition(60, seed=1)])
    runs = rg.evaluate(graph, [model, "prototypes"], seeds=1, jobs=1)
    assert runs.groupby("method").sources.first().to_dict() == {
        "prototypes": "",
        "sa2gfm": "planted",
    }


def test_records_survive_a_file_and_a_rerun_replaces_its_row(graph, tmp_path):
    path, records = tmp_path / "records.csv", evaluate(graph).assign(dataset="NA", commit="1234e56")
    merge_records(path, records)
    merged = merge_records(path, records[:1].assign(value=1.5))
    expected = pd.concat([records[:1].assign(value=1.5), records[1:]])
    assert_frame_equal(*(r.sort_values(COLUMNS, ignore_index=True) for r in (merged, expected)))
    assert_frame_equal(read_records(path), merged)
