"""The command line of ``run_all.py``."""

import argparse
import ast
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from robust_graphs.cli.shipped import PLACES
from robust_graphs.experiments.profiles import PROFILES

OWN_OPTIONS = ("profile", "device", "output", "jobs")


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program, description="Run the notebooks and regenerate figures/."
    )
    add = parser.add_argument
    profiles = "; ".join(f"{name}: {meaning}" for name, meaning in PROFILES.items())
    add("--profile", choices=PROFILES, default="quick", help=f"{profiles} (default: quick)")
    add("--only", nargs="+", metavar="NOTEBOOK", help="numbers or parts of names, such as 01 rgib")
    add("--list", action="store_true", help="list the notebooks and stop")
    add("--jobs", type=int, help="cores to use (default: all)")
    add("--device", default="auto", help="auto, cpu or cuda (default: auto)")
    add("--scheduler", metavar="ADDRESS", help="send the sweeps to this Dask scheduler")
    add("--output", type=Path, help="folder for the artefacts (default: figures/PROFILE)")
    add(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a notebook parameter to a Python literal or text; may be repeated",
    )
    add("--from-records", action="store_true", help="draw full tables from the committed records")
    add("--recompute", action="store_true", help="also redo the runs that the records hold")
    add("--dry-run", action="store_true", help="list what the paper profile has done and has left")
    add("--refresh", action="store_true", help="also replace the outputs committed in notebooks/")
    add("--verify", type=int, metavar="N", help="recompute N committed runs, drawn at random")
    add("--among", nargs="+", default=[], metavar="COLUMN=A,B", help="the runs that --verify draws")
    add("--tolerance", type=float, metavar="POINTS", help="how far a verified run may differ")
    return parser


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _title(notebook: Path) -> str:
    first_cell = json.loads(notebook.read_bytes())["cells"][0]
    return "".join(first_cell["source"]).partition("\n")[0].lstrip("# ")


def _select(notebooks: list[Path], wanted: Sequence[str]) -> list[Path]:
    chosen = set()
    for word in wanted:
        text = f"{word:0>2}_" if word.isdigit() else Path(word).stem.lower()
        if not (matches := {notebook for notebook in notebooks if text in notebook.stem}):
            raise ValueError(f"no notebook matches {word!r}; --list shows them")
        chosen |= matches
    return sorted(chosen)


def _plan(
    notebooks: list[Path], shared: dict[str, Any], overrides: dict[str, Any]
) -> dict[Path, dict[str, Any]]:
    """Return each notebook's parameters, refusing an override that none of them takes."""
    from robust_graphs.cli.execution import parameters_of

    taken = {notebook: parameters_of(notebook) for notebook in notebooks}
    known = sorted({name for names in taken.values() for name in names} - set(OWN_OPTIONS))
    for name in overrides:
        if name in OWN_OPTIONS:
            raise ValueError(f"set {name} with --{name}")
        if name not in known:
            raise ValueError(
                f"unknown parameter {name!r}; these notebooks take: {', '.join(known)}"
            )
    values = shared | overrides
    return {
        notebook: {n: values[n] for n in names if n in values} for notebook, names in taken.items()
    }


def _run(
    plan: dict[Path, dict[str, Any]],
    output: Path,
    at_once: int,
    refresh: bool,
    skip: str | None,
) -> list[str]:
    """Execute the notebooks, and return the names of those that failed."""
    from robust_graphs.cli.execution import (
        NotebookFailed,
        ending_kernels_if_stopped,
        execute,
        tidy,
        write,
    )

    def run(notebook: Path) -> bool:
        started = time.perf_counter()
        try:
            executed = execute(
                notebook, output / "notebooks" / notebook.name, plan[notebook], at_once == 1, skip
            )
        except NotebookFailed as error:
            print(f"FAILED  {error}", file=sys.stderr, flush=True)
            return False
        if refresh:
            write(tidy(executed), notebook)
        print(f"ok      {notebook.name}  {time.perf_counter() - started:.0f} s", flush=True)
        return True

    with ThreadPoolExecutor(at_once) as pool:
        try:
            # Leaving map early cancels the notebooks that wait, before the running ones are killed.
            with ending_kernels_if_stopped():
                return [
                    path.name for path, ok in zip(plan, pool.map(run, plan), strict=True) if not ok
                ]
        except KeyboardInterrupt:
            raise SystemExit("Interrupted. Finished runs are in the cache.") from None


@contextmanager
def _environment(**variables: Any) -> Iterator[None]:
    """Set ``ROBUST_GRAPHS_NAME``, for the kernels, to each value that is given."""
    before = dict(os.environ)
    os.environ.update({f"ROBUST_GRAPHS_{k.upper()}": str(v) for k, v in variables.items() if v})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _dry_run(run: Callable[[Path], list[str]], cores: int) -> list[str]:
    """Run the table notebooks without computing or saving anything, and print what they asked for."""
    from robust_graphs.report.plan import summary

    with tempfile.TemporaryDirectory() as folder, _environment(plan=Path(folder, "plan")):
        failed = run(Path(folder))
        print(summary(Path(folder, "plan"), cores))
    return failed


def _verify(project: Path, options: argparse.Namespace) -> bool:
    """Recompute some of the committed runs, with a cache that starts empty."""
    from robust_graphs.cli.verifying import choose_runs, verify

    runs = choose_runs(project / PLACES["records"], options.verify, options.among, options.device)
    with tempfile.TemporaryDirectory() as folder, _environment(cache=folder):
        return verify(runs, options.tolerance, options.device)


def _table_notebooks(notebooks: list[Path]) -> list[Path]:
    """Keep the notebooks that draw from records."""
    from robust_graphs.cli.execution import parameters_of

    if not (tables := [path for path in notebooks if "compute" in parameters_of(path)]):
        raise ValueError("none of these notebooks draws from records")
    return tables


def _check(options: argparse.Namespace) -> None:
    """Refuse options that do not go together."""
    if options.dry_run and (options.profile != "paper" or options.from_records):
        raise ValueError(
            "--dry-run lists the runs of --profile paper, which --from-records has none of"
        )
    if options.refresh and (options.profile != "quick" or options.parameter):
        raise ValueError("--refresh commits the outputs of the quick profile, with no overrides")
    if options.jobs is not None and options.jobs < 1:
        raise ValueError("--jobs must be 1 or more")
    if options.verify is None and (options.among or options.tolerance is not None):
        raise ValueError("--among and --tolerance belong to --verify")
    if options.verify is not None and (options.only or options.parameter or options.dry_run):
        raise ValueError("--verify runs no notebook; choose its runs with --among")
    if not (options.tolerance or 0) >= 0:
        raise ValueError("--tolerance must be 0 or more")


def main(project: Path, arguments: Sequence[str] | None = None, program: str = "run_all.py") -> int:
    """Run the notebooks in ``project / "notebooks"``, and return the exit status."""
    parser = _parser(program)
    options = parser.parse_args(arguments)
    notebooks = sorted((project / "notebooks").glob("[0-9][0-9]_*.ipynb"))
    if not notebooks:
        parser.error(f"{project} has no notebooks/; `robust-graphs notebooks .` copies them here")
    is_paper = options.profile == "paper"
    sweeps = is_paper and not (options.from_records or options.dry_run)
    try:
        _check(options)
        if options.verify is not None:
            return int(not _verify(project, options))
        notebooks = _select(notebooks, options.only or [""])
        if options.list:
            print(*(f"{notebook.name:34}{_title(notebook)}" for notebook in notebooks), sep="\n")
            return 0
        if is_paper and not (sweeps and options.only):
            notebooks = _table_notebooks(notebooks)

        from joblib import cpu_count

        cores, output = (
            options.jobs or cpu_count(),
            options.output or project / "figures" / options.profile,
        )
        # Walk-throughs use the cores best side by side; a long sweep uses them all by itself.
        at_once = 1 if sweeps else min(cores, len(notebooks), 4)
        shared = {name: getattr(options, name) for name in OWN_OPTIONS}
        shared |= {"output": str(output.resolve()), "jobs": cores // at_once}
        if options.from_records:
            shared["compute"] = []
        plan = _plan(
            notebooks, shared, {name: _literal(value) for name, value in options.parameter}
        )
    except ValueError as error:
        parser.error(str(error))
    skip = "live" if is_paper else None
    run = partial(_run, plan, at_once=at_once, refresh=options.refresh, skip=skip)
    with _environment(scheduler=options.scheduler, recompute=options.recompute):
        failed = _dry_run(run, cores) if options.dry_run else run(output)
    if failed:
        print(
            f"{len(failed)} of {len(plan)} notebooks failed: {', '.join(failed)}", file=sys.stderr
        )
        return 1
    if not options.dry_run:
        print(f"Tables, figures and executed notebooks are in {output}")
    return 0
