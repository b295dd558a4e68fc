import re
from pathlib import Path

import nbformat
import pytest

from robust_graphs.cli.execution import parameters_of
from robust_graphs.cli.runner import main

PROJECT = Path(__file__).parents[1]
every_notebook = pytest.mark.parametrize(
    "path", sorted((PROJECT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)


def warnings_in(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [o.text for o in outputs if o.get("name") == "stderr" and "Warning" in o.text]


@every_notebook
def test_it_runs_from_a_fresh_kernel_and_saves_what_it_promises(path, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBUST_GRAPHS_DATA", str(tmp_path / "data"))
    arguments = [
        "--profile",
        "smoke",
        "--only",
        path.name,
        "--jobs",
        "1",
        "--output",
        str(tmp_path),
    ]
    assert main(PROJECT, arguments) == 0
    executed = nbformat.read(tmp_path / "notebooks" / path.name, 4)
    promised = re.findall(r"`(\w+)`", executed.cells[0].source.rpartition("Saves")[2])
    assert promised and set(promised) <= {file.stem for file in tmp_path.iterdir()}
    assert not warnings_in(executed) and not (tmp_path / "data").exists()


def test_the_committed_tables_are_what_the_records_give_with_no_training(tmp_path, empty_cache):
    output, committed = tmp_path / "drawn", PROJECT / "figures/paper"
    assert main(PROJECT, ["--profile", "paper", "--from-records", "--output", str(output)]) == 0
    drawn, kept = ({path.name for path in folder.glob("[!.]*.*")} for folder in (output, committed))
    assert drawn == kept
    for path in output.glob("*.md"):
        assert path.read_bytes() == (committed / path.name).read_bytes(), path.name
    assert not empty_cache.exists()  # every training leaves an entry


@every_notebook
def test_the_committed_copy_holds_the_quick_profiles_outputs(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert code[-1].outputs[0].text.startswith("quick profile") and not warnings_in(notebook)
    assert {"profile", "dataset", "seeds", "device", "output"} <= set(parameters_of(path))
