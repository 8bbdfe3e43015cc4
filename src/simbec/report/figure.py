"""Rows of panels as a Matplotlib figure."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from simbec.report.panels import Chart, Picture, Row

WIDTH_INCHES, ROW_INCHES = 14, 1.65
# Without this, a name with two dollar signs would be read as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "fontsize": 8}


def draw(rows: Sequence[Row]) -> Figure:
    figure = plt.figure(figsize=(WIDTH_INCHES, ROW_INCHES * max(len(rows), 1)))
    if not rows:
        figure.text(0.5, 0.5, "There is no source to show.", ha="center")
        return figure
    for row, strip in zip(rows, figure.subfigures(len(rows), squeeze=False).flat, strict=True):
        strip.suptitle(f"{row.heading}   {row.text}", x=0.01, ha="left", **PLAIN | {"fontsize": 10})
        # Fixed margins, since an automatic layout would cost more than all the drawing.
        margins = {"left": 0.01, "right": 0.99, "bottom": 0.17, "top": 0.72, "wspace": 0.08}
        widths = [panel.width for panel in row.panels]
        grid = strip.subplots(
            1, len(widths), squeeze=False, width_ratios=widths, gridspec_kw=margins
        )
        for panel, axes in zip(row.panels, grid.flat, strict=True):
            axes.set_title(panel.title, loc="left", pad=3, **PLAIN)
            if isinstance(panel, Chart):
                _draw_chart(axes, panel)
            else:
                _draw_picture(axes, panel)
    return figure


def _draw_chart(axes: Any, chart: Chart) -> None:
    for band in chart.bands:
        axes.fill_between(
            band.x,
            band.low,
            band.high,
            facecolor=(band.colour, 0.45),
            edgecolor=band.colour,
            linewidth=0.7,
        )
    axes.set_xticks(
        [position for position, _ in chart.ticks], [text for _, text in chart.ticks], **PLAIN
    )
    axes.set_yticks(
        [level for level, _ in chart.levels], [text for _, text in chart.levels], ha="left", **PLAIN
    )
    axes.tick_params("y", length=0, pad=-2)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.axis(chart.limits())


def _draw_picture(axes: Any, picture: Picture) -> None:
    axes.set_axis_off()
    axes.set_anchor("W")
    if picture.dots is None:
        axes.imshow(picture.pixels, interpolation="nearest")
        return
    axes.imshow(picture.pixels, extent=(-1, 1, -1, 1))
    axes.add_patch(Circle((0, 0), 1, fill=False, linewidth=0.8))
    axes.plot([-0.13, 0, 0.13], [0.99, 1.12, 0.99], color="black", linewidth=0.8)
    axes.plot(*picture.dots.T, ".", color="black", markersize=1)
    axes.axis((-1.05, 1.05, -1.05, 1.14))
