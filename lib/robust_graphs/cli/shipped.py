"""The notebooks that come with the package, and ``robust-graphs notebooks``."""

import shutil
from argparse import Namespace
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
PLACES = {"notebooks": Path("notebooks"), "records": Path("figures", "paper", "records")}


def shipped(kind: str) -> Path:
    """Return the folder of the notebooks or of the records: in a wheel, or else in the checkout."""
    return PACKAGE / kind if (PACKAGE / kind).is_dir() else PACKAGE.parents[1] / PLACES[kind]


def notebooks(options: Namespace) -> None:
    """Copy both into a folder, laid out as in the checkout. A file that is already there stays."""
    copies = {
        options.folder / place / source.name: source
        for kind, place in PLACES.items()
        for source in sorted(shipped(kind).glob("[!.]*.*"))
    }
    new = [copy for copy in copies if not copy.exists()]
    for copy in new:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(copies[copy], copy)
    print(
        f"Copied {len(new)} files to {options.folder}, and kept {len(copies) - len(new)} that were there."
    )
    print(
        "In that folder, `jupyter lab notebooks` opens them, and `robust-graphs run` runs them all."
    )
