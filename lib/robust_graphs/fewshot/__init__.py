"""Few-shot classifiers: SA²GFM, its baselines and the controls."""
