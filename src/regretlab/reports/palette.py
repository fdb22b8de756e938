"""Line styles and the heat map scale, shared by the Matplotlib plots and the HTML report."""

import numpy as np

from regretlab.core.checks import Floats

# Okabe and Ito's palette for colour-blind readers, then colours from Paul Tol's muted one.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288"),
)
DARK_PALETTE = (
    *("#3D9BE0", "#F47B2A", "#1FC293", "#E39AC4", "#F0C030", "#A5DEFF", "#FFFFFF"),
    *("#D6457F", "#A9B040", "#9582F5"),
)
"""`PALETTE`, lightened for a dark background."""
DASHES = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5))
"""Dash patterns: alternating dash and gap lengths, in line widths."""


def get_line_style(index: int) -> tuple[int, tuple[float, ...]]:
    """An agent's colour index, and a dash pattern that changes each time the colours repeat."""
    return index % len(PALETTE), DASHES[index // len(PALETTE) % len(DASHES)]


def compute_diverging_scale(values: Floats) -> tuple[float, float]:
    """The linear width and the limit of an asinh scale for `values`, symmetric about 0."""
    limit = max(abs(values).max(), 1e-3)
    return max(limit / 60, float(np.median(abs(values)))), limit
