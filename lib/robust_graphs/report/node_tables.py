"""A row for each of a user's nodes, under the user's own ids: predictions and embeddings."""

from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import Table, csv
from torch import Tensor
from torch_geometric.data import Data

from robust_graphs.data.files import replacing
from robust_graphs.data.limits import InputError
from robust_graphs.report.export import inert

SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def node_ids(graph: Data) -> pd.Series:
    """Return the nodes' ids as text; without any, their numbers."""
    return pd.Series(map(str, graph.get("node_ids", range(graph.num_nodes))), dtype=str)


def class_names(holder: Any, classes: Tensor) -> list[str]:
    """Return the names that a graph or model has for these classes; without any, their numbers."""
    names = getattr(holder, "class_names", None)
    return [names[number] if names else str(number) for number in classes.tolist()]


def predictions(model: Any, graph: Data) -> pd.DataFrame:
    """Return ``id``, ``class`` and ``confidence``. A labelled node keeps its label, at confidence 1."""
    confidence, classes = model.predict_proba(graph).cpu().max(1)
    columns = {
        "class": class_names(model, classes),
        "confidence": confidence.double().numpy().round(4),
    }
    table = pd.DataFrame({"id": node_ids(graph)} | columns)
    if graph.y is not None:
        known = (graph.y >= 0).numpy()
        table.loc[known, "class"], table.loc[known, "confidence"] = (
            class_names(graph, graph.y[known]),
            1.0,
        )
    return table


def embeddings(z: Tensor, graph: Data) -> pd.DataFrame:
    """Return ``id``, and a column for each dimension of ``z`` [N, d]."""
    return pd.concat(
        [node_ids(graph).rename("id"), pd.DataFrame(z.cpu().numpy()).add_prefix("z")], axis=1
    )


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} must end in one of: {', '.join(SUFFIXES)}.")
    return path.suffix.lower()


def _write_delimited(table: pd.DataFrame, path: Path, separator: str) -> None:
    # Arrow writes numbers several times faster than pandas, but quotes all of the text or none.
    texts = {name: table[name].map(inert) for name in table.select_dtypes(exclude="number")}
    quoted = any(text.str.contains(f'[{separator}"\r\n]').any() for text in texts.values())
    options = csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    with path.open("wb") as file:
        table.head(0).to_csv(file, sep=separator, index=False, lineterminator="\n")
        csv.write_csv(Table.from_pandas(table.assign(**texts), preserve_index=False), file, options)


def write(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table in the format of its suffix, so that no text can become a formula.

    Parquet and xlsx keep all text exactly. CSV and TSV put an apostrophe before what would be run.
    """
    path = Path(path).expanduser()
    suffix = check_suffix(path)
    with replacing(path) as scratch:
        if suffix == ".parquet":
            table.to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            with pd.ExcelWriter(scratch, engine="openpyxl") as book:
                table.to_excel(book, index=False)
                for cell in (cell for row in book.book.active for cell in row):
                    cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
        else:
            _write_delimited(table, scratch, "\t" if suffix == ".tsv" else ",")
