"""Run the notebooks and regenerate figures/. See `python run_all.py --help`."""

import sys
from pathlib import Path

from robust_graphs.cli.runner import main

if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().parent))
