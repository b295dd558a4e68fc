"""Embeddings in two dimensions."""

import warnings

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from robust_graphs.data.cache import cached
from robust_graphs.data.transforms import shuffled

MAX_POINTS = 4000  # more would only overprint, and would make UMAP compile its approximate search


@cached
def umap_points(z: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return a sample of the rows of ``z`` [N, d], and their UMAP coordinates [n, 2]. Cached.

    Rows are centred and scaled to unit length first, as the classifiers compare them by cosine.
    """
    from umap import UMAP  # takes many seconds

    rows = shuffled(len(z), seed=0)[:MAX_POINTS]
    unit = F.normalize(z - z.mean(0)).cpu()[rows].numpy()
    umap = UMAP(
        n_neighbors=min(15, len(rows) - 1), init="pca", n_epochs=200, random_state=0, n_jobs=1
    )
    with warnings.catch_warnings(action="ignore"):  # of identical rows, and of its own next release
        return rows.numpy(), umap.fit_transform(unit)
