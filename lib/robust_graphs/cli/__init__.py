"""The ``robust-graphs`` command, and the notebook runner behind ``run_all.py``."""
