"""``robust-graphs predict`` and ``embed``."""

from argparse import Namespace
from typing import Any

from torch_geometric.data import Data

from robust_graphs.cli.options import check_outputs, reading_arguments
from robust_graphs.data.catalogue import load
from robust_graphs.encoders.registry import encoder
from robust_graphs.experiments.saved_models import load_model
from robust_graphs.experiments.sources import other_bundled_names
from robust_graphs.fewshot.registry import classifier
from robust_graphs.report import node_tables
from robust_graphs.structure.reading import read_graph


def _model_and_graph(options: Namespace, kind: str) -> tuple[Any, Data]:
    check_outputs(options, options.output, options.save)
    node_tables.check_suffix(options.output)
    if options.model:
        model = load_model(options.model, device=options.device)
        if model.kind != kind:
            raise ValueError(f"{options.model} holds the {model.kind} {model.name}, and no {kind}.")
    else:
        create: Any = classifier if kind == "classifier" else encoder
        model = create(options.method, seed=options.seed, device=options.device)
    graph = read_graph(**reading_arguments(options), like=model if model.recipe else None)
    print(graph.summary, flush=True)
    return model, graph


def _finish(options: Namespace, model: Any, table: Any) -> None:
    node_tables.write(table, options.output)
    print(f"Wrote {len(table):,} rows from {model.name} to {options.output}")
    if options.save:
        model.save(options.save)
        print(f"Saved the model in {options.save}")


def predict(options: Namespace) -> None:
    """Fit a classifier on all the labels, unless a fitted one is given, and write its predictions."""
    model, graph = _model_and_graph(options, "classifier")
    if not model.fitted_columns:
        if not graph.class_names:
            raise ValueError("There are no labels to learn from. Name their column with --label.")
        if model.uses_sources and model.sources is None:
            model.pretrain([load(name) for name in other_bundled_names(graph)])
        model.fit(graph, graph.y >= 0, graph.y[graph.y >= 0])
    _finish(options, model, node_tables.predictions(model, graph))


def embed(options: Namespace) -> None:
    """Fit an encoder, unless a fitted one is given, and write its embeddings."""
    model, graph = _model_and_graph(options, "encoder")
    z = (model if model.fitted_columns else model.fit(graph)).embed(graph)
    _finish(options, model, node_tables.embeddings(z, graph))
