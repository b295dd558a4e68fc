"""Unsupervised node encoders: RGIB and its baselines."""
