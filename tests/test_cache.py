import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import robust_graphs as rg
from robust_graphs.data import cache
from robust_graphs.data import fingerprint as digests
from robust_graphs.data.files import replacing
from robust_graphs.data.fingerprint import fingerprint


def test_equal_data_has_equal_digests_and_any_change_another(graph):
    assert fingerprint(graph) == fingerprint(graph.clone())
    assert fingerprint(graph.x.T) == fingerprint(graph.x.T.contiguous())
    changed = graph.clone()
    changed.x[5, 5] += 1e-6
    others = [changed, graph.x, graph.x.double(), graph.x.flatten(), 1, 1.0, "1"]
    others += [rg.encoder("dgi"), rg.encoder("dgi", seed=1), rg.encoder("dgi-svd")]
    assert len({fingerprint(value) for value in [graph, *others]}) == len(others) + 1


@pytest.mark.parametrize(
    ("edited", "addition", "stale"),
    [
        ("nn.sparse", b"LIMIT = 1", True),
        ("attacks.features", b"LIMIT = 1", True),
        ("nn.sparse", b"# a comment", False),
        ("report.plots", b"LIMIT = 1", False),
        ("fewshot.sa2gfm", b"LIMIT = 1", False),
    ],
)
def test_a_models_digest_follows_the_code_it_rests_on(edited, addition, stale, monkeypatch):
    def digest():
        digests.code_digest.cache_clear()
        digests._logic_and_imports.cache_clear()
        return fingerprint(rg.encoder("rgib"))

    before, module = digest(), f"robust_graphs.{edited}"
    with monkeypatch.context() as patch:
        patch.setitem(digests._SOURCES, module, digests._SOURCES[module] + addition)
        assert (digest() != before) == stale
    assert digest() == before


def test_a_users_own_code_is_never_cached():
    @dataclasses.dataclass
    class Mine(type(rg.encoder("dgi"))):
        pass

    assert cache.entry("runs", rg.encoder("dgi")) is not None
    assert cache.entry("runs", Mine()) is None
    assert cache.entry("runs", rg.classifier(lambda features, classes: None)) is None


def test_an_entry_is_computed_once_and_again_when_damaged(empty_cache):
    calls, path = [], cache.entry("test", 1)

    def fetch(_=None):
        return cache.read_or_compute(path, lambda: calls.append(1) or torch.arange(1000))

    with ThreadPoolExecutor(4) as pool:
        assert all(len(value) == 1000 for value in pool.map(fetch, range(4)))
    assert len(calls) == 1
    path.write_bytes(path.read_bytes()[:200])
    assert torch.equal(fetch(), torch.arange(1000)) and len(calls) == 2


def test_an_interrupted_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
