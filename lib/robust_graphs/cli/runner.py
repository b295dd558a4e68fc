"""The command line of ``run_all.py``."""

import argparse
import ast
import json
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from robust_graphs.experiments.profiles import PROFILES

OWN_OPTIONS = ("profile", "device", "output", "jobs")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "run_all.py", description="Run the notebooks and regenerate figures/."
    )
    add = parser.add_argument
    profiles = "; ".join(f"{name}: {meaning}" for name, meaning in PROFILES.items())
    add("--profile", choices=PROFILES, default="quick", help=f"{profiles} (default: quick)")
    add("--only", nargs="+", metavar="NOTEBOOK", help="numbers or parts of names, such as 01 rgib")
    add("--list", action="store_true", help="list the notebooks and stop")
    add("--jobs", type=int, help="cores to use (default: all)")
    add("--device", default="auto", help="auto, cpu or cuda (default: auto)")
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
    add("--from-records", action="store_true", help="redraw full tables from the committed records")
    add("--refresh", action="store_true", help="also replace the outputs committed in notebooks/")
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


def _run(plan: dict[Path, dict[str, Any]], output: Path, at_once: int, refresh: bool) -> list[str]:
    """Execute the notebooks, and return the names of those that failed."""
    from robust_graphs.cli.execution import NotebookFailed, execute, tidy, write

    def run(notebook: Path) -> bool:
        started = time.perf_counter()
        try:
            executed = execute(
                notebook, output / "notebooks" / notebook.name, plan[notebook], at_once == 1
            )
        except NotebookFailed as error:
            print(f"FAILED  {error}", file=sys.stderr, flush=True)
            return False
        if refresh:
            write(tidy(executed), notebook)
        print(f"ok      {notebook.name}  {time.perf_counter() - started:.0f} s", flush=True)
        return True

    pool = ThreadPoolExecutor(at_once)
    try:
        return [
            notebook.name for notebook, ok in zip(plan, pool.map(run, plan), strict=True) if not ok
        ]
    except KeyboardInterrupt:
        pool.shutdown(wait=False, cancel_futures=True)
        # Kernels have a session of their own, so the terminal's Ctrl-C does not reach them.
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        raise SystemExit("Interrupted. Finished runs are in the cache.") from None
    finally:
        pool.shutdown()


def main(project: Path, arguments: Sequence[str] | None = None) -> int:
    """Run the notebooks in ``project / "notebooks"``, and return the exit status."""
    parser = _parser()
    options = parser.parse_args(arguments)
    notebooks = sorted((project / "notebooks").glob("[0-9][0-9]_*.ipynb"))
    if options.refresh and (options.profile != "quick" or options.parameter):
        parser.error("--refresh commits the outputs of the quick profile, with no overrides")
    if options.jobs is not None and options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    try:
        notebooks = _select(notebooks, options.only or [""])
        if options.list:
            print(*(f"{notebook.name:34}{_title(notebook)}" for notebook in notebooks), sep="\n")
            return 0

        from joblib import cpu_count

        cores, output = (
            options.jobs or cpu_count(),
            options.output or project / "figures" / options.profile,
        )
        # Walk-throughs use the cores best side by side; a long sweep uses them all by itself.
        at_once = 1 if options.profile == "paper" else min(cores, len(notebooks), 4)
        shared = {name: getattr(options, name) for name in OWN_OPTIONS}
        shared |= {"output": str(output.resolve()), "jobs": cores // at_once}
        if options.from_records:
            shared["compute"] = []
        plan = _plan(
            notebooks, shared, {name: _literal(value) for name, value in options.parameter}
        )
    except ValueError as error:
        parser.error(str(error))
    if failed := _run(plan, output, at_once, options.refresh):
        print(
            f"{len(failed)} of {len(plan)} notebooks failed: {', '.join(failed)}", file=sys.stderr
        )
        return 1
    print(f"Tables, figures and executed notebooks are in {output}")
    return 0
