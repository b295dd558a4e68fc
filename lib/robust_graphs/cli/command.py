"""The ``robust-graphs`` command's arguments. Nothing heavy is imported until there is work to do."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from robust_graphs import __version__

TABLE = "a .csv, .tsv, .parquet or .xlsx file"


def _column(text: str) -> str | int:
    return int(text) if text.removeprefix("-").isdecimal() else text


def _graph_arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument_group("the graph").add_argument
    add(
        "edges",
        type=Path,
        help="an edge list, or a .cites, .graphml, .gml, .mtx, .mat or .npz file",
    )
    add("--nodes", type=Path, metavar="FILE", help="a table with a row for each node")
    add(
        "--features",
        type=Path,
        metavar="FILE",
        help="(node, feature, value) rows, JSON lists or a table",
    )
    for name, meaning in {
        "label": "the classes, blank where unknown",
        "id": "the nodes' ids",
        "source": "an edge's first end",
        "target": "an edge's second end",
    }.items():
        add(f"--{name}", type=_column, metavar="COLUMN", help=f"the column of {meaning}")
    add(
        "--columns",
        nargs="+",
        metavar="COLUMN",
        help="the only features; NAME=number, =category or =text sets a kind",
    )
    add("--ignore", nargs="+", metavar="COLUMN", help="columns that are no features")
    add(
        "--missing",
        nargs="*",
        metavar="TEXT",
        help="what marks a missing value, in place of NA, ? and so on",
    )
    add(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, where it is ambiguous",
    )
    add("--add-unknown", action="store_true", help="add nodes that only the edges name")
    add(
        "--min-labels",
        type=int,
        metavar="N",
        help="the fewest labels that a class may have (default: 2)",
    )
    add(
        "--text-model",
        metavar="MODEL",
        help="the sentence encoder of free text: a hub name or a folder",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda (default: auto)")
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "robust-graphs", description="Robust learning on your own graph."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    graph = [_graph_arguments()]

    for name, purpose, method, output in (
        (
            "predict",
            "write every node's id, class and confidence",
            "sa2gfm-plus",
            "predictions.csv",
        ),
        (
            "embed",
            "write every node's embedding, learned without labels",
            "rgib-plus",
            "embeddings.csv",
        ),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose, parents=graph)
        command.add_argument(
            "-o", "--output", type=Path, default=output, help=f"{TABLE} (default: {output})"
        )
        model = command.add_mutually_exclusive_group()
        model.add_argument("--method", default=method, help=f"the model to fit (default: {method})")
        model.add_argument(
            "--model", type=Path, metavar="FILE", help="a saved model, in place of fitting one"
        )
        command.add_argument(
            "--save", type=Path, metavar="FILE", help="keep the fitted model in this file"
        )
        command.add_argument("--seed", type=int, default=0)

    purpose = "write a report on how well the graph's predictions stand noise and attack"
    add = commands.add_parser(
        "audit", help=purpose, description=purpose, parents=graph
    ).add_argument
    add(
        "-o",
        "--output",
        type=Path,
        default="audit.html",
        help="the HTML file (default: audit.html)",
    )
    add("--method", help="the model whose weakest nodes are listed (default: sa2gfm-plus)")
    add("--methods", nargs="+", metavar="METHOD", help="the models to compare")
    add("--threats", nargs="+", metavar="THREAT", help="such as clean nettack_evasion:3 adaptive:3")
    add("--seeds", type=int, help="the number of splits (default: 3)")

    purpose = "copy the notebooks, and the records of their tables, into a folder"
    commands.add_parser("notebooks", help=purpose, description=purpose).add_argument(
        "folder", type=Path
    )
    commands.add_parser(
        "run", help="run the notebooks in this folder, as run_all.py does", add_help=False
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command, and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["run"]:
        from robust_graphs.cli import runner

        return runner.main(Path.cwd(), arguments[1:], "robust-graphs run")
    options = _parser().parse_args(arguments)
    home = {"predict": "learning", "embed": "learning", "audit": "auditing", "notebooks": "shipped"}
    try:
        getattr(import_module(f"robust_graphs.cli.{home[options.command]}"), options.command)(
            options
        )
    except (ValueError, OSError, MemoryError) as error:
        print(f"robust-graphs: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("robust-graphs: interrupted.", file=sys.stderr)
        return 130
    return 0
