"""Axis scales and confidence bands for plots of a measure against the round."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator, SymmetricalLogLocator
from matplotlib.typing import LineStyleType

from regretlab.core.checks import Floats, Ints
from regretlab.core.text import format_match_size
from regretlab.reports.style import GREY

_MAX_BAND_POINTS = 600
_BAND_ALPHA = 0.18


def configure_round_axis(ax: Axes, rounds: Ints, runs: int) -> None:
    """Make the x axis logarithmic, and label it with the numbers of runs and rounds."""
    ax.set_xscale("log")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel(f"round ({format_match_size(rounds[-1], runs)})")
    if rounds[-1] < 10 * rounds[0]:
        ticks = sorted({rounds[0], rounds[-1]})
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])


def configure_value_axis(
    ax: Axes, curves: Iterable[Floats], linear_threshold: float, unit: float
) -> None:
    """Choose the y scale for `curves`. Values within 1e-9 × `unit` of zero count as zero.

    The scale is linear if they span at most a decade, logarithmic if they are positive, and
    otherwise symlog. Its linear range then ends at `linear_threshold` if a value is negative, and
    at the minimum positive value if none is.
    """
    values = np.concatenate([np.ravel(curve) for curve in curves])
    values = values[np.isfinite(values)]
    values[abs(values) <= 1e-9 * unit] = 0
    low, high, extent = values.min(), values.max(), ax.dataLim
    threshold = linear_threshold if low < 0 else values[values > 0].min(initial=high)
    if not values.any():
        ax.set_ylim(np.array([-0.1, 1]) * (unit or 1))
    elif max(high, -low) <= 10 * threshold:
        return
    elif low > 0:
        ax.set_yscale("log")
        ax.set_ylim(max(extent.y0, low / 2) / 1.3, extent.y1 * 1.3)
        if high < 100 * low:  # the range may contain only one power of ten
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
    else:
        threshold = 10.0 ** math.floor(math.log10(threshold))
        ax.set_yscale("symlog", linthresh=threshold)
        locator = SymmetricalLogLocator(linthresh=threshold, base=10)
        locator.set_params(numticks=8)
        ax.yaxis.set_major_locator(locator)
        bottom = 1.3 * extent.y0 if low < 0 else 0
        ax.set_ylim(min(bottom, -0.3 * threshold), max(1.3 * extent.y1, 0.3 * threshold))
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    ax.yaxis.set_minor_locator(NullLocator())


def draw_mean(
    ax: Axes, rounds: Floats | Ints, curve: Floats, color: str, line_style: LineStyleType = "solid"
) -> None:
    """Draw `curve`, [(mean, low, high), checkpoint], as a line and a band. NaN limits omit it."""
    # With one checkpoint, the line is a marker and only the band's edge is visible.
    marker, edge_width = ("o", 12) if len(rounds) == 1 else ("", 0)
    is_dense = len(rounds) > _MAX_BAND_POINTS
    width = 0.8 if is_dense else 1.7
    ax.plot(rounds, curve[0], color=color, lw=width, marker=marker, zorder=3, ls=line_style)
    if np.isfinite(curve[1]).any():
        # Matplotlib simplifies lines but not polygons, so a dense band is reduced to its envelope.
        grid = np.geomspace(rounds[0], rounds[-1], _MAX_BAND_POINTS).round() if is_dense else rounds
        starts = np.unique(np.searchsorted(rounds, grid))
        low, high = np.minimum.reduceat(curve[1], starts), np.maximum.reduceat(curve[2], starts)
        ax.fill_between(rounds[starts], low, high, color=color, alpha=_BAND_ALPHA, lw=edge_width)


def limit_band_opacity(ax: Axes, start: int) -> None:
    """Lower the opacity of the bands `ax.collections[start:]`, so that their sum is at most 1."""
    bands = ax.collections[start:]
    for band in bands:
        band.set_alpha(min(_BAND_ALPHA, 1 / len(bands)))


def make_band_handles(runs: int, suffix: str = "") -> list[Artist]:
    """The legend entry for the bands of `draw_mean`, or none if `runs` is 1."""
    label = f"95% interval of the mean{suffix}"
    return [Patch(color=GREY, alpha=0.2, lw=0, label=label)] if runs > 1 else []
