"""``robust-graphs audit``: the template notebook, executed and exported as one page."""

import html
import tempfile
from argparse import Namespace
from pathlib import Path

from nbconvert import HTMLExporter
from nbformat import NotebookNode

from robust_graphs.cli.execution import NotebookFailed, ending_kernels_if_stopped, execute
from robust_graphs.cli.options import check_outputs, reading_arguments
from robust_graphs.cli.shipped import shipped
from robust_graphs.data.files import replacing

TEMPLATE = "14_your_own_graph.ipynb"
FILES = ("edges", "nodes", "features")
# The page needs no script and no network, so it is allowed neither.
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
{body}
</html>
"""


def page(notebook: NotebookNode, title: str) -> str:
    """Return an executed notebook's prose and results as HTML that stands alone."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    hidden = {"exclude_input": True, "exclude_output_prompt": True, "exclude_anchor_links": True}
    body, _ = HTMLExporter(template_name="basic", **hidden).from_notebook_node(notebook)
    style = Path(__file__).with_name("audit.css").read_text(encoding="utf-8")
    return PAGE.format(title=html.escape(title), style=style, body=body)


def audit(options: Namespace) -> None:
    """Write the report."""
    check_outputs(options, options.output)
    if options.output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{options.output} must end in .html.")
    reading = reading_arguments(options)
    # The kernel starts in the notebook's own folder.
    parameters = {name: str(Path(reading.pop(name)).resolve()) for name in FILES if name in reading}
    if Path(model := reading.get("text_model", "?")).is_dir():
        reading["text_model"] = str(Path(model).resolve())
    chosen = {
        name: getattr(options, name)
        for name in ("label", "method", "methods", "threats", "seeds", "device")
    }
    reading.pop("label", None)
    given = {name: value for name, value in chosen.items() if value is not None}
    with tempfile.TemporaryDirectory() as folder, ending_kernels_if_stopped():
        try:
            executed = execute(
                shipped("notebooks") / TEMPLATE,
                Path(folder, TEMPLATE),
                parameters | given | {"options": reading, "output": folder},
                show_progress=True,
                skip="tutorial",
            )
        except NotebookFailed as error:
            raise ValueError(
                error.reason.removeprefix("InputError: ").removeprefix("ValueError: ")
            ) from error
    with replacing(options.output) as scratch:
        scratch.write_text(
            page(executed, f"Robustness audit of {options.edges.name}"), encoding="utf-8"
        )
    print(f"Wrote {options.output}")
