"""Encoders by name."""

from typing import Any

from robust_graphs.data.validation import check_choice
from robust_graphs.encoders.base import Embedder
from robust_graphs.encoders.dgi import DGI
from robust_graphs.encoders.gae import GAE
from robust_graphs.encoders.grace import GRACE
from robust_graphs.encoders.grv import GRV
from robust_graphs.encoders.mvgrl import MVGRL
from robust_graphs.encoders.purified import JaccardDGI, LowRankDGI
from robust_graphs.encoders.rgib import RGIB, GraphSummaryRGIB, StructureRGIB
from robust_graphs.encoders.rgib_plus import RGIBPlus

_KINDS: tuple[type[Embedder], ...] = (
    GAE, DGI, GRACE, MVGRL, JaccardDGI, LowRankDGI, GRV, RGIB, StructureRGIB, GraphSummaryRGIB,
    RGIBPlus,
)  # fmt: skip
ENCODERS = {kind.name: kind for kind in _KINDS}


def encoder(
    name: str, *, preset: str | None = None, dataset: str | None = None, **settings: Any
) -> Embedder:
    """Return an unfitted encoder.

    Over its defaults go the settings that its authors chose for ``dataset`` (if they did), then
    the named ``preset``, then ``settings``.
    """
    kind = ENCODERS[check_choice(name, ENCODERS, "encoder")]
    tuned = kind.per_dataset.get((dataset or "").removesuffix("-planetoid"), {})
    chosen = kind.presets[check_choice(preset, kind.presets, f"{name} preset")] if preset else {}
    return kind.create(**(tuned | chosen | settings))
