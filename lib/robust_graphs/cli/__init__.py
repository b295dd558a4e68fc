"""The notebook runner behind ``run_all.py``."""
