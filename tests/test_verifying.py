from pathlib import Path

import pandas as pd
import pytest

import robust_graphs as rg
from robust_graphs.cli.runner import main
from robust_graphs.data import cache
from robust_graphs.experiments.records import merge_records, read_records
from robust_graphs.experiments.replay import replayable

COMMITTED = Path(__file__).parents[1] / "figures/paper/records"


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/01_unused.ipynb").touch()
    return tmp_path / "figures/paper/records/table.csv"


def verify(path, *arguments):
    return main(path.parents[3], ["--verify", *arguments])


def prototypes():
    return rg.evaluate(rg.load("cora"), ["prototypes"], seeds=2, jobs=1)


def test_runs_are_rebuilt_from_their_columns_alone(path, capsys):
    cora, short = rg.load("cora"), {"epochs": 2, "width": 8}
    tuned = {"short": rg.classifier("mdgpt", pretrain_epochs=2, **short)}
    options = {"sources": [rg.load("citeseer")], "shots": 2, "task": "graph", "jobs": 1}
    few = rg.evaluate(cora, tuned, ["edge_removal:0.8"], [3], **options)
    grace = rg.encoder("grace", edge_drops=(0.1, 0.6), **short)
    unsupervised = rg.evaluate_encoders(cora, [grace], ["clean"], [4], scaling="l2", jobs=1)
    merge_records(path, pd.concat([few, unsupervised]))
    assert verify(path, "2", "--tolerance", "0") == 0
    assert "2 of 2 runs agree" in capsys.readouterr().out


def test_an_altered_record_is_caught_even_if_the_cache_agrees_with_it(path, empty_cache, capsys):
    prototypes()
    for entry in (empty_cache / "runs").glob("*" + "[0-9a-f]" * 8):
        cache.write(entry, [row | {"value": row["value"] + 1.5} for row in cache.read(entry)])
    altered = prototypes()
    with cache.disabled():
        merge_records(path, prototypes())
    assert verify(path, "2") == 0

    merge_records(path, altered.query("seed == 1 and scored == 'targets'"))
    capsys.readouterr()
    assert verify(path, "2") == 1
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "DIFFERS" in line]
    assert line.endswith("seed 1")
    assert verify(path, "1", "--among", "seed=0") == verify(path, "2", "--tolerance", "2") == 0


def pretend_cpu(monkeypatch, bf16):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": bf16})


def short_dgi(threat="clean", task="node"):
    model = rg.encoder("dgi", epochs=2, width=8)
    return rg.evaluate_encoders(rg.load("cora"), [model], [threat], 1, task=task, jobs=1)


@pytest.mark.parametrize(
    ("task", "threat", "recorded", "allowed"),
    [
        ("node", "clean", "fp32", 1),
        ("community", "clean", "fp32", 1),
        ("node", "clean", "bf16", 3),
        ("community", "clean", "bf16", 6),
        ("node", "clga:0", "fp32", 3),
    ],
)
def test_the_default_tolerance_follows_the_precision_and_the_metric(
    path, monkeypatch, task, threat, recorded, allowed
):
    pretend_cpu(monkeypatch, bf16=False)
    runs = short_dgi(threat, task).assign(precision=recorded)
    for gap, status in ((allowed - 0.1, 0), (allowed + 0.1, 1)):
        merge_records(path, runs.assign(value=runs.value + gap))
        assert verify(path, "1") == status


@pytest.mark.parametrize("recorded", ["fp32", "bf16"])
def test_a_cpu_with_bf16_redoes_a_run_as_it_was_recorded(path, monkeypatch, capsys, recorded):
    pretend_cpu(monkeypatch, bf16=recorded == "bf16")
    merge_records(path, short_dgi())
    pretend_cpu(monkeypatch, bf16=True)
    assert verify(path, "1", "--tolerance", "0") == 0
    assert verify(path, "1") == 0
    assert f"({recorded}), tolerance 1\n" in capsys.readouterr().out


def test_a_gpus_run_is_not_redone_on_a_cpu(path, capsys):
    runs = prototypes()
    runs.loc[runs.seed == 1, ["device", "value"]] = "cuda", 0.0
    merge_records(path, runs)
    assert verify(path, "1") == 0
    assert "recorded on another device: 1." in capsys.readouterr().out
    for arguments in (["2"], ["1", "--among", "device=cuda"]):
        with pytest.raises(SystemExit, match="2"):
            verify(path, *arguments)


def test_records_without_a_device_column_open_whole_and_verify_as_a_cpus(path):
    runs = prototypes()
    assert set(runs.device) == {"cpu"}
    path.parent.mkdir(parents=True)
    runs.drop(columns="device").to_csv(path, index=False)
    pd.testing.assert_frame_equal(read_records(path), runs.assign(device=""))
    assert verify(path, "2", "--among", "device=cpu") == 0


@pytest.mark.parametrize("change", [{"metric": "auc"}, {"settings": '{"hoops": 1}'}])
def test_a_record_that_cannot_be_recomputed_fails(path, change):
    merge_records(path, prototypes().assign(**change))
    assert verify(path, "1") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["3"], "of the 2 runs"),
        (["0"], "1 or more"),
        (["1", "--among", "method=prototype"], "Did you mean 'prototypes'"),
        (["1", "--among", "colour=red"], "Unknown column"),
    ],
)
def test_a_bad_choice_of_runs_is_refused(path, capsys, arguments, message):
    merge_records(path, prototypes())
    with pytest.raises(SystemExit, match="2"):
        verify(path, *arguments)
    assert message in capsys.readouterr().err


def test_every_record_of_the_papers_main_tables_can_be_drawn():
    for name in ("sa2gfm_robustness", "rgib_table_2", "rgib_table_4"):
        assert replayable(read_records(COMMITTED / f"{name}.csv")).all()
