import json
import subprocess
import sys

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import robust_graphs as rg
from robust_graphs.cli.execution import KERNEL
from robust_graphs.cli.runner import main
from robust_graphs.experiments.records import merge_records


@pytest.fixture
def project(tmp_path):
    (tmp_path / "notebooks").mkdir()
    return tmp_path


def add(project, name, *sources):
    parameters = new_code_cell(
        'profile = "quick"\nseeds = 1\noutput = None', metadata={"tags": ["parameters"]}
    )
    cells = [new_markdown_cell(f"# About {name}"), parameters, *map(new_code_cell, sources)]
    path = project / "notebooks" / f"{name}.ipynb"
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), path)
    return path


def printed(path):
    return "".join(o.text for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", []))


def test_it_uses_its_own_interpreter_passes_parameters_and_leaves_the_source_alone(
    project, monkeypatch
):
    stale = project / "jupyter/kernels/python3"
    stale.mkdir(parents=True)
    (stale / "kernel.json").write_text(
        json.dumps({"argv": ["/no/such/python"], "display_name": "old"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(project / "jupyter"))
    source = add(
        project,
        "01_first",
        "import os, sys; print(sys.executable, os.getcwd(), profile, seeds, output)",
    )
    add(project, "02_second", "1 / 0")
    before, output = source.read_bytes(), project / "out"

    assert (
        main(
            project,
            ["--only", "1", "--profile", "smoke", "-p", "seeds", "[3]", "--output", str(output)],
        )
        == 0
    )
    assert (
        printed(output / "notebooks/01_first.ipynb")
        == f"{sys.executable} {source.parent} smoke [3] {output}\n"
    )
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import os; os._exit(1)", "the kernel died"),
        ("raise SystemExit(0)", "stopped early"),
    ],
)
def test_a_failure_names_its_cell_keeps_the_old_copy_and_spares_other_notebooks(
    project, capsys, code, reason
):
    add(project, "01_bad", "pass", code, "print('never')")
    add(project, "02_good", "print('ran')")
    copies = project / "figures/quick/notebooks"
    copies.mkdir(parents=True)
    (copies / "01_bad.ipynb").write_text("old")

    assert main(project, ["--jobs", "2"]) == 1
    error = capsys.readouterr().err
    assert "01_bad.ipynb" in error and f"cell 4 (`{code}`)" in error and reason in error
    assert (copies / "01_bad.ipynb").read_text() == "old" and printed(
        copies / "02_good.ipynb"
    ) == "ran\n"


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_stop_ends_the_kernel_and_starts_no_further_notebook(project, stop):
    note_pid = "import os, signal, time; open('pid', 'w').write(str(os.getpid()))"
    add(project, "01_long", note_pid, f"os.kill(os.getppid(), signal.{stop}); time.sleep(600)")
    add(project, "02_next", "open('started', 'w')")
    script = (
        "import pathlib, signal; from robust_graphs.cli.runner import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "main(pathlib.Path.cwd(), ['--jobs', '1'])"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=project, capture_output=True, timeout=120
    )
    assert run.returncode == 1 and b"Interrupted" in run.stderr
    assert not psutil.pid_exists(int((project / "notebooks/pid").read_text()))
    assert not (project / "notebooks/started").exists()


def test_refresh_commits_outputs_without_paths_timings_or_bars(project):
    source = add(
        project, "01_first", "from tqdm import tqdm\nfor _ in tqdm([1], disable=False): print(7)"
    )
    assert main(project, ["--refresh"]) == 0
    assert printed(source) == "7\n"
    assert str(project) not in source.read_text() and "papermill" not in source.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "seed", "3"], "unknown parameter 'seed'; these notebooks take: seeds"),
        (["-p", "profile", "paper"], "--profile"),
        (["--only", "7"], "no notebook matches"),
        (["--refresh", "--profile", "smoke"], "quick profile"),
        (["--jobs", "0"], "1 or more"),
        (["--profile", "paper", "--from-records"], "none of these notebooks draws from records"),
        (["--among", "method=gcn"], "belong to --verify"),
        (["--verify", "1", "--only", "1"], "--among"),
        (["--verify", "1", "--tolerance", "nan"], "0 or more"),
        (["--verify", "1"], "holds no records"),
    ],
)
def test_a_bad_command_runs_nothing(project, capsys, arguments, message):
    add(project, "01_first", "pass")
    with pytest.raises(SystemExit, match="2"):
        main(project, arguments)
    assert message in capsys.readouterr().err and not (project / "figures").exists()


def test_list_gives_names_and_titles(project, capsys):
    add(project, "01_first")
    assert main(project, ["--list"]) == 0
    assert capsys.readouterr().out.split() == ["01_first.ipynb", "About", "01_first"]


def test_a_dry_run_counts_what_is_done_and_left_and_computes_nothing(project, capsys):
    path = add(
        project,
        "01_table",
        "import robust_graphs as rg\n"
        "from robust_graphs.report.study import Study\n"
        "study = Study(profile, output=output, jobs=1, compute=compute)\n"
        "sweep = lambda: [rg.evaluate(study.load('cora'), ['prototypes'], seeds=seeds, "
        "**study.options)]\n"
        "study.table(study.records('means', sweep), 'table', 'A caption.')",
        "open('live cell ran', 'w').close()",
    )
    notebook = nbformat.read(path, 4)
    notebook.cells[1].source += "\ncompute = None"
    notebook.cells[-1].metadata["tags"] = ["live"]
    nbformat.write(notebook, path)
    add(project, "02_walk_through", "1 / 0")
    records = project / "figures/paper/records/means.csv"
    timed = rg.evaluate(rg.load("cora"), ["prototypes"], seeds=1, jobs=1, device="cpu")
    merge_records(records, timed.assign(seconds=3600))
    merge_records(records, timed.assign(seed=9, seconds=1, device="cuda"))  # times no CPU's run
    before = {file: file.read_bytes() for file in project.rglob("*") if file.is_file()}

    assert (
        main(project, ["--profile", "paper", "--dry-run", "-p", "seeds", "5", "--jobs", "2"]) == 0
    )
    assert ["means", "1", "4", "2.0"] in [
        line.split() for line in capsys.readouterr().out.splitlines()
    ]
    assert {file: file.read_bytes() for file in project.rglob("*") if file.is_file()} == before
