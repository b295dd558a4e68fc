"""Executing one notebook with papermill, and tidying what it leaves."""

import logging
import os
import signal
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import nbformat
import papermill
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from robust_graphs.data.files import replacing

KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


class NotebookFailed(RuntimeError):
    """Says which notebook stopped, at which cell, and why."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or message


class OwnKernelManager(AsyncKernelManager):
    """Starts this interpreter, whatever kernelspecs are installed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
        if os.name == "posix":  # local sockets: kernels side by side cannot race for a port
            self.transport, self.ip = "ipc", str(Path(tempfile.gettempdir(), uuid.uuid4().hex[:12]))

    async def _async_interrupt_kernel(self) -> None:
        """Skip the interrupt before shutdown, which an idle kernel may report as an error."""


def parameters_of(notebook: Path) -> list[str]:
    """Return the names in a notebook's parameters cell."""
    return list(papermill.inspect_notebook(str(notebook)))


def _is_progress(output: NotebookNode) -> bool:
    if output.output_type == "stream":
        return output.name == "stderr" and (
            "\r" in output.text or not output.text.strip("\n\x1b[A")
        )
    return "application/vnd.jupyter.widget-view+json" in output.get("data", {})


def tidy(notebook: NotebookNode) -> NotebookNode:
    """Drop timings and the injected parameters, which hold this machine's paths."""
    cells = without(notebook, "injected-parameters").cells
    for cell in cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    for count, cell in enumerate((c for c in cells if c.cell_type == "code"), 1):
        cell.execution_count = count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    return notebook


def write(notebook: NotebookNode, path: Path) -> None:
    with replacing(path) as scratch:
        nbformat.write(notebook, scratch)


def _last_started_cell(notebook: NotebookNode) -> str:
    cells = [
        c
        for c in notebook.cells
        if not any("papermill-error" in t for t in c.metadata.get("tags", []))
    ]
    cells = [c for c in cells if "injected-parameters" not in c.metadata.get("tags", [])]
    # After a kernel's death papermill marks every cell completed, but only real ones have a start.
    started = [
        (n, c) for n, c in enumerate(cells, 1) if c.metadata.get("papermill", {}).get("start_time")
    ]
    if not started:
        return "before its first cell"
    number, cell = started[-1]
    return f"at cell {number} (`{cell.source.partition(chr(10))[0]}`)"


def without(notebook: NotebookNode, tag: str | None) -> NotebookNode:
    """Drop the cells that have a tag."""
    notebook.cells = [cell for cell in notebook.cells if tag not in cell.metadata.get("tags", [])]
    return notebook


def execute(
    source: Path,
    copy: Path,
    parameters: dict[str, Any],
    show_progress: bool,
    skip: str | None = None,
) -> NotebookNode:
    """Run a notebook in its own folder, but for cells tagged ``skip``, and write the executed ``copy``.

    A run that fails leaves that copy as it was, and writes what it has beside it.
    """
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    failed = copy.with_suffix(".failed.ipynb")
    with tempfile.TemporaryDirectory() as folder:
        chosen, scratch = Path(folder, "chosen.ipynb"), Path(folder, source.name)
        nbformat.write(without(nbformat.read(source, as_version=4), skip), chosen)
        try:
            notebook = papermill.execute_notebook(
                chosen,
                scratch,
                parameters,
                kernel_name="python3",
                kernel_manager_class=f"{__name__}.OwnKernelManager",
                resources={"metadata": {"path": str(source.parent)}},
                progress_bar=False,
                stderr_file=sys.stderr if show_progress else None,
                start_timeout=300,
            )
        except (papermill.PapermillExecutionError, DeadKernelError) as error:
            notebook = nbformat.read(scratch, as_version=4)
            write(notebook, failed)
            reason = "the kernel died"
            if isinstance(error, papermill.PapermillExecutionError):
                reason = f"{error.ename}: {error.evalue}"
            raise NotebookFailed(
                f"{source.name} failed {_last_started_cell(notebook)}: {reason}\nSee {failed}",
                reason,
            ) from error
    # Papermill takes sys.exit(0) in a cell for success, and skips the rest.
    if any(c.cell_type == "code" and c.source and not c.execution_count for c in notebook.cells):
        raise NotebookFailed(f"{source.name} stopped early, {_last_started_cell(notebook)}.")
    failed.unlink(missing_ok=True)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_progress(output)]
    write(notebook, copy)
    return notebook


@contextmanager
def ending_kernels_if_stopped() -> Iterator[None]:
    """On Ctrl-C, or a batch system's SIGTERM, end all that this process started, and re-raise.

    Kernels have their own session, so neither signal reaches them.
    """
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
