"""Parts that models and attacks share: sparse products, layers, losses and training."""
