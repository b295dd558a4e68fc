"""Saved models: they predict the same, old files still open, and bad ones are named."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close
from torch_geometric.nn.models import GCN

import robust_graphs as rg
from robust_graphs.data import tensor_files
from robust_graphs.data.limits import InputError
from robust_graphs.data.toy import planted_partition
from robust_graphs.encoders.registry import ENCODERS
from robust_graphs.fewshot.registry import CLASSIFIERS

STORED = Path(__file__).with_name("stored")
SUPPORT = torch.arange(9)
TINY = {"epochs": 3, "pretrain_epochs": 3, "width": 8, "hidden": 8, "student_width": 12, "rank": 4}
EVERY_MODEL = [
    *(("classifier", name) for name in CLASSIFIERS),
    *(("encoder", name) for name in ENCODERS),
]


def fitted(kind, name, graph, **settings):
    create = getattr(rg, kind)
    tiny = TINY | {"precision": "fp32", "prompts": "none"}
    model = create(name, **{k: v for k, v in tiny.items() if hasattr(create(name), k)} | settings)
    if kind == "encoder":
        return model.fit(graph)
    return model.pretrain([planted_partition(45, features=10, seed=1)]).fit(
        graph, SUPPORT, graph.y[SUPPORT]
    )


def output(model, graph):
    return model.embed(graph) if model.kind == "encoder" else model.predict_proba(graph)


@pytest.mark.parametrize(("kind", "name"), EVERY_MODEL)
def test_a_loaded_model_gives_the_same_output_on_another_graph(kind, name, graph, tmp_path):
    model, attacked = fitted(kind, name, graph), rg.attacks.random_flips(graph, 30).apply(graph)
    model.save(tmp_path / "model.safetensors")
    loaded = rg.load_model(tmp_path / "model.safetensors")
    assert_close(output(loaded, attacked), output(model, attacked), atol=1e-6, rtol=0)
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize(("kind", "name"), EVERY_MODEL)
def test_files_of_format_1_still_open_and_predict_what_they_did(kind, name):
    with np.load(STORED / "format_1_outputs.npz") as then:
        graph = rg.read_graph(STORED / "graph.npz")
        model = rg.load_model(STORED / f"format_1_{kind}_{name}.safetensors")
        assert_close(output(model, graph), torch.tensor(then[f"{kind}_{name}"]), atol=1e-3, rtol=0)


def test_pretrained_experts_alone_are_saved_and_used_by_fit_and_by_a_sweep(
    graph, tmp_path, text_model
):
    settings = {"text_model": text_model, "epochs": 3, "pretrain_epochs": 3, "width": 8}
    model = rg.classifier("sa2gfm", **settings).pretrain([planted_partition(45, seed=1), graph])
    model.save(tmp_path / "experts.safetensors")
    loaded, target = rg.load_model(tmp_path / "experts.safetensors"), planted_partition(60, seed=2)
    runs = [
        rg.evaluate(target, [m], seeds=1, jobs=1).drop(columns="seconds") for m in (loaded, model)
    ]
    assert runs[0].equals(runs[1]) and set(runs[0].sources) == {"planted+planted"}
    with pytest.raises(ValueError, match="among its own sources"):
        rg.evaluate(graph, [loaded])
    first, second = (
        m.fit(target, SUPPORT, target.y[SUPPORT]).predict_proba(target) for m in (model, loaded)
    )
    loaded.save(tmp_path / "fitted.safetensors")
    assert first.equal(second) and first.equal(
        rg.load_model(tmp_path / "fitted.safetensors").predict_proba(target)
    )


def test_a_users_module_needs_its_factory_again(graph, tmp_path):
    def factory(features, classes):
        return GCN(features, 8, 2, classes)

    model, path = fitted("classifier", factory, graph), tmp_path / "mine.safetensors"
    model.save(path)
    assert rg.load_model(path, factory).predict_proba(graph).equal(model.predict_proba(graph))
    with pytest.raises(InputError, match="Pass factory"):
        rg.load_model(path)
    with pytest.raises(InputError, match="this factory"):
        rg.load_model(path, lambda features, classes: GCN(features, 9, 2, classes))


def test_a_damaged_foreign_or_newer_file_is_named(graph, tmp_path, monkeypatch):
    model, path = fitted("classifier", "gcn", graph), tmp_path / "model.safetensors"
    model.save(path)
    whole = path.read_bytes()
    assert json.loads(safetensors.safe_open(path, "pt").metadata()["model"])["name"] == "gcn"
    flipped, edited = (
        whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:],
        whole.replace(b"gcn", b"gat"),
    )
    for content in (
        whole[:-9],
        whole[:20],
        flipped,
        edited,
        b"text",
        safetensors.torch.save({"w": torch.ones(1)}),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
            rg.load_model(path)
    with monkeypatch.context() as later:
        later.setattr(tensor_files, "FORMAT", 2)
        model.save(path)
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        rg.load_model(path)
    with pytest.raises(RuntimeError, match="learned nothing"):
        rg.classifier("gcn").save(path)


def test_an_interrupted_save_leaves_the_old_file_whole(graph, tmp_path, monkeypatch):
    path, write_bytes = tmp_path / "model.safetensors", Path.write_bytes
    fitted("classifier", "gcn", graph).save(path)
    before = path.read_bytes()

    def interrupted(self, content):
        write_bytes(self, content[:100])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fitted("classifier", "gat", graph).save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
