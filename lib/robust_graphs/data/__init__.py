"""Graphs: the catalogue, validation, small transforms and the disk cache."""
