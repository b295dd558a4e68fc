"""Other hardware gives the same results, within noise."""

import pytest
import torch
from torch.testing import assert_close

import robust_graphs as rg
from robust_graphs.data.toy import planted_partition
from robust_graphs.encoders.registry import ENCODERS
from robust_graphs.fewshot.registry import CLASSIFIERS
from robust_graphs.nn.hardware import choose_precision

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")
SHORT = {"epochs": 20, "pretrain_epochs": 20, "prompts": "none"}


def short(create, name, **settings):
    return create(name, **{k: v for k, v in SHORT.items() if hasattr(create(name), k)} | settings)


def gradients(model, graph):
    """Return what an adaptive attack reads: the slopes in the features and in the edge weights."""
    x, weights = graph.x.clone().requires_grad_(), torch.ones(graph.num_edges, requires_grad=True)
    output = model.differentiable(graph)(x, graph.edge_index, weights)
    return torch.autograd.grad(output[:, 0].square().sum(), [x, weights], materialize_grads=True)


def test_a_cpu_without_native_bf16_takes_fp32(monkeypatch):
    for native, expected in ((True, "bf16"), (False, "fp32")):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda n=native: {"avx512_bf16": n})
        assert choose_precision() == rg.encoder("rgib", device="cpu").precision == expected


@pytest.mark.parametrize("name", ["dgi", "mdgfm", "sa2gfm"])
def test_bf16_and_fp32_agree_on_nearly_every_node(name):
    graph = planted_partition(300)
    models = [short(rg.classifier, name, precision=p, device="cpu") for p in ("bf16", "fp32")]
    first, second = (m.fit(graph, range(15), graph.y[:15]).predict(graph) for m in models)
    assert (first == second).float().mean() > 0.97


@needs_gpu
@pytest.mark.parametrize(
    ("create", "name"),
    [*((rg.classifier, n) for n in CLASSIFIERS), *((rg.encoder, n) for n in ENCODERS)],
)
def test_a_model_trained_on_the_gpu_agrees_with_its_copy_on_the_cpu(create, name, graph, tmp_path):
    model = short(create, name, device="cuda")
    model.fit(graph, *(range(15), graph.y[:15]) * (model.kind == "classifier")).save(tmp_path / "m")
    on_cpu = rg.load_model(tmp_path / "m", device="cpu")
    assert_close(model.embed(graph), on_cpu.embed(graph), atol=1e-3, rtol=1e-3)
    for ours, reference in zip(gradients(model, graph), gradients(on_cpu, graph), strict=True):
        assert (ours - reference).norm() <= 0.01 * reference.norm()


@needs_gpu
def test_attacks_on_the_gpu_do_the_cpus_damage(graph):
    threats = ["pgd:0.1", "minmax:0.1", "metattack:0.05", "adaptive_features:0.1"]
    on_gpu, on_cpu = (
        rg.evaluate_encoders(
            graph, ["rgib-plus"], threats, seeds=3, jobs=1, device=device
        ).value.mean()
        for device in ("cuda", "cpu")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=5)
