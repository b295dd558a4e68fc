"""What a notebook's parameters decide: the size of the work, and where its artefacts go."""

import dataclasses
import html
import inspect
import os
import platform
from collections.abc import Callable, Collection, Iterable
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure
from torch_geometric.data import Data

from robust_graphs.data.catalogue import BUNDLED_NAMES, load
from robust_graphs.data.files import replacing
from robust_graphs.data.transforms import miniature, replace
from robust_graphs.data.validation import check_choice
from robust_graphs.encoders.registry import encoder
from robust_graphs.experiments.ledger import Ledger
from robust_graphs.experiments.profiles import PROFILES, SMOKE_SETTINGS
from robust_graphs.experiments.records import (
    COLUMNS,
    as_records,
    current_commit,
    merge_records,
    read_records,
)
from robust_graphs.experiments.sources import other_bundled_names
from robust_graphs.experiments.sweep import SweepError
from robust_graphs.fewshot.registry import classifier
from robust_graphs.nn.hardware import choose_device, choose_precision
from robust_graphs.report import export, plan
from robust_graphs.report.style import OURS, literal, use_style
from robust_graphs.structure.reading import read_graph

T = TypeVar("T")
FIGURES = Path("..", "figures")  # from the folder of the notebooks, where their kernels start
COMMITTED = FIGURES / "paper" / "records"


class Study:
    """Loads graphs and builds models for one profile, and saves what a notebook draws.

    The smoke and paper profiles compute the records of every full table, or of those named in
    ``compute``. All others are drawn from the committed records. The paper profile skips the runs
    that its records already hold. ``run_all.py`` sets three environment variables for its options:
    ``ROBUST_GRAPHS_SCHEDULER``, ``ROBUST_GRAPHS_RECOMPUTE`` and, for a dry run, ``ROBUST_GRAPHS_PLAN``.
    """

    def __init__(
        self,
        profile: str = "quick",
        device: str = "auto",
        output: str | None = None,
        jobs: int | None = None,
        compute: Collection[str] | None = None,
    ) -> None:
        self.profile = check_choice(profile, PROFILES, "profile")
        self.device, self.jobs = choose_device(device), jobs or joblib.cpu_count()
        self.output = Path(output) if output else FIGURES / profile
        self.compute = [compute] if isinstance(compute, str) else compute
        scheduler, dry = (os.environ.get(f"ROBUST_GRAPHS_{name}") for name in ("SCHEDULER", "PLAN"))
        # What a sweep takes.
        self.options = {"jobs": self.jobs, "device": self.device, "scheduler": scheduler}
        self.resumes = profile == "paper" and not os.environ.get("ROBUST_GRAPHS_RECOMPUTE")
        self.plan = Path(dry) if dry else None
        self._loaded: dict[str, Data] = {}
        torch.set_num_threads(self.jobs)
        pd.set_option("display.max_rows", 200, "display.max_colwidth", 140)
        pd.set_option("display.html.use_mathjax", False)  # a $ in an id is text
        use_style()

    def pick(self, usual: T, *, smoke: T) -> T:
        """Return the usual size of something, or the smoke profile's."""
        return smoke if self.profile == "smoke" else usual

    def load(self, dataset: str | Path | dict[str, Any] | Data) -> Data:
        """Return a catalogue graph, or a user's: a file, ``read_graph``'s arguments, or a ``Data``.

        The smoke profile downloads nothing, and cuts a bundled graph in place of a catalogue one.
        """
        if isinstance(dataset, str) and not Path(dataset).suffix:
            if dataset not in self._loaded:
                self._loaded[dataset] = self._from_catalogue(dataset)
            graph = self._loaded[dataset]
            # A dry run computes nothing, and hashing the features would be most of its time.
            return replace(graph, x=graph.x[:, :1].contiguous() if self.plan else graph.x)
        if not isinstance(dataset, Data):
            dataset = read_graph(**dataset) if isinstance(dataset, dict) else read_graph(dataset)
        return replace(dataset, name=dataset.get("name", "graph"))

    def _from_catalogue(self, name: str) -> Data:
        if self.profile != "smoke":
            return load(name)
        if (bundled := name.removesuffix("-planetoid")) in BUNDLED_NAMES:
            return replace(miniature(load(bundled)), name=name)
        return replace(miniature(load("cora"), nodes=180), name=name)

    def sources(self, target: str | Path | dict[str, Any] | Data) -> list[Data]:
        """Return the bundled graphs other than the target, to pretrain on."""
        return [self.load(name) for name in other_bundled_names(self.load(target))]

    def _sized(self, model: T) -> T:
        if self.profile != "smoke":
            return model
        settings = {name: value for name, value in SMOKE_SETTINGS.items() if hasattr(model, name)}
        return dataclasses.replace(model, **settings)  # type: ignore[type-var]

    def classifier(self, name: str, **settings: Any) -> Any:
        """Return ``rg.classifier(name)`` on this device, shrunk if the profile is smoke."""
        return self._sized(classifier(name, **{"device": self.device} | settings))

    def encoder(self, name: str, **settings: Any) -> Any:
        """Return ``rg.encoder(name)`` on this device, shrunk if the profile is smoke."""
        return self._sized(encoder(name, **{"device": self.device} | settings))

    def _computes(self, name: str) -> bool:
        return self.profile != "quick" and (self.compute is None or name in self.compute)

    def _stored(self, name: str, suffix: str) -> Path:
        return self.output / "records" / f"{name}{suffix}"

    def _committed(self, name: str) -> pd.DataFrame:
        path = COMMITTED / f"{name}.csv"
        if not path.exists():
            raise FileNotFoundError(
                f"No committed records at {path}. The paper profile makes them."
            )
        note(f"*Drawn from the committed records `figures/paper/records/{path.name}`.*")
        return read_records(path)

    def read(self, name: str) -> pd.DataFrame:
        """Return another notebook's records: this paper run's, or else the committed ones, if any."""
        own = self._stored(name, ".csv")
        is_own = self.profile == "paper" and self._computes(name) and own.exists()
        return read_records(own if is_own else COMMITTED / own.name)

    def records(self, name: str, sweeps: Callable[[], Iterable[pd.DataFrame]]) -> pd.DataFrame:
        """Return the records of a full table, running its ``sweeps`` if this profile does that.

        Each sweep's records are saved as it ends. Failed runs are reported once all others are done.
        """
        if not self._computes(name):
            return self._committed(name)
        path = self._stored(name, ".csv")
        with Ledger(
            read_records(path) if self.resumes else as_records([]), bool(self.plan)
        ).open() as ledger:
            for records in sweeps():
                if len(records):
                    merge_records(path, records)
        if self.plan:
            plan.append(self.plan, name, ledger.asked, self._loaded, COMMITTED)
            return self._committed(name)
        if ledger.failures:
            raise SweepError(ledger.failures, read_records(path))
        return read_records(path)

    def measured(
        self, name: str, measure: Callable[..., Iterable[dict[str, Any]]], **grid: Iterable[Any]
    ) -> pd.DataFrame:
        """As ``records``, for numbers that a notebook measures itself, outside any sweep.

        ``grid`` gives values for some record columns, outermost first. ``measure`` takes one value of
        each, and yields the other columns of its records.
        """

        def remaining() -> Iterable[pd.DataFrame]:
            stored = read_records(self._stored(name, ".csv"))[list(grid)]
            done = set(stored.itertuples(index=False, name=None)) if self.resumes else set()
            for values in product(*grid.values()):
                if values not in done:
                    point = dict(zip(grid, values, strict=True))
                    yield measurements(point | row for row in measure(**point))

        return self._committed(name) if self.plan else self.records(name, remaining)

    def arrays(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, np.ndarray]:
        """Return the coordinates of a scatter plot, computing them if this profile does that."""
        path = COMMITTED / f"{name}.npz"
        if self._computes(name) and not self.plan:
            path = self._stored(name, ".npz")
            if not (self.resumes and path.exists()):
                with replacing(path) as scratch:
                    np.savez_compressed(scratch, **compute())
        with np.load(path) as stored:
            return dict(stored)

    def table(self, table: pd.DataFrame, name: str, caption: str, show: bool = True) -> None:
        """Show a table under its caption, and save it as CSV, Markdown and LaTeX."""
        if "†" in table.to_csv():
            caption = f"{caption} {OURS}"
        if not self.plan:
            export.save_table(table, self.output / name, caption)
        if show:
            display(HTML(f'<p class="mathjax_ignore">{html.escape(caption)}</p>'), table)

    def figure(self, figure: Figure, name: str, caption: str = "") -> None:
        """Show a figure over its caption, and save it as PNG and PDF."""
        if caption:
            figure.text(0.5, 0, literal(caption), ha="center", va="top", size="small", color="0.3")
        if not self.plan:
            export.save_figure(figure, self.output / name)
        plt.show()

    def stamp(self) -> None:
        """Say what produced the outputs above."""
        packages = [
            f"{name} {version(name)}" for name in ("robust-graphs", "torch", "torch-geometric")
        ]
        precision = choose_precision("auto", self.device)
        print(f"{self.profile} profile on {self.device} ({precision})", end=" · ")
        print(f"Python {platform.python_version()}", *packages, sep=" · ")


def measurements(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Return records for numbers that a notebook measured itself, outside any sweep."""
    blank = dict.fromkeys(COLUMNS, "") | dict.fromkeys(("shots", "budget", "seed", "seconds"), 0)
    return as_records(
        [blank | {"threat": "clean", "commit": current_commit()} | row for row in rows]
    )


def note(markdown: str) -> None:
    """Show a sentence whose figures were computed."""
    display(Markdown(markdown))


def show_source(*objects: Any) -> None:
    """Show the library's own code for functions or classes."""
    source = "\n\n".join(inspect.cleandoc("\n" + inspect.getsource(item)) for item in objects)
    display(Markdown(f"```python\n{source}\n```"))
