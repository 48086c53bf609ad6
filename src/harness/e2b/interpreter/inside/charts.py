"""Reads the data back out of a matplotlib figure, in the form of E2B's `chart`.

It runs inside the Python kernel, and only once the user's code has imported matplotlib.
"""

from __future__ import annotations

import importlib
import math
import numbers
import re
from typing import Any

MOST_POINTS = 1_000_000
UNIT = re.compile(r"\(([^()]+)\)\s*$|\[([^\[\]]+)\]\s*$")


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    if value is None or isinstance(value, (str, bool)):
        return value
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, numbers.Real):
        return value if isinstance(value, int) or math.isfinite(value) else None
    return None if type(value).__name__ == "NAType" else str(value)


def is_a(artist: Any, module: str, name: str) -> bool:
    return isinstance(artist, getattr(importlib.import_module("matplotlib." + module), name))


def label_of(artist: Any, otherwise: str) -> str:
    """matplotlib starts the labels that it makes up with an underscore."""
    label = artist.get_label()
    return str(label) if label and not label.startswith("_") else otherwise


class Axis:
    """Turns positions along an axis into the values that they stand for."""

    def __init__(self, axis: Any) -> None:
        self.axis = axis
        self.ticks = [float(tick) for tick in axis.get_majorticklocs()]
        self.labels = [str(text) for text in axis.get_major_formatter().format_ticks(self.ticks)]
        converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
        kind = type(converter).__name__
        # pandas counts the periods of a regular series of times.
        self.frequency = getattr(axis, "freq", None) or getattr(axis.axes, "freq", None)
        self.is_periodic = "TimeSeries" in type(axis.get_major_formatter()).__name__
        self.scale = axis.get_scale()
        if kind == "StrCategoryConverter":
            self.scale = "categorical"
        elif "Date" in kind or kind == "PeriodConverter":
            self.scale = "datetime"

    def name_at(self, position: float) -> str | None:
        """The label of the tick that is nearest, if that is within half a step."""
        pairs = zip(self.ticks, self.labels)  # noqa: B905
        distance, label = min(((abs(at - position), text) for at, text in pairs), default=(1, ""))
        return label if distance <= 0.5 and label else None

    def has_names(self) -> bool:
        locator = self.axis.get_major_locator()
        return self.scale == "categorical" or is_a(locator, "ticker", "FixedLocator")

    def value_at(self, position: float) -> Any:
        if not math.isfinite(position):
            return None
        if self.scale == "datetime" and self.is_periodic:
            period = importlib.import_module("pandas").Period
            return period(ordinal=int(position), freq=self.frequency).start_time.isoformat()
        if self.scale == "datetime":
            time = importlib.import_module("matplotlib.dates").num2date(position)
            return time.replace(tzinfo=None).isoformat()
        if self.scale == "categorical":
            return self.axis.get_major_formatter()(position) or position
        return position

    def title(self, prefix: str) -> dict[str, Any]:
        label = self.axis.get_label_text()
        unit = UNIT.search(label)
        return {f"{prefix}_label": label or None, f"{prefix}_unit": unit and (unit[1] or unit[2])}

    def marks(self, prefix: str) -> dict[str, Any]:
        is_time = self.scale == "datetime"
        return {
            f"{prefix}_scale": self.scale,
            f"{prefix}_ticks": [self.value_at(tick) if is_time else tick for tick in self.ticks],
            f"{prefix}_tick_labels": self.labels,
        }


def pairs_of(array: Any) -> list[list[float]]:
    if len(array) > MOST_POINTS:
        raise ValueError(f"a series has over {MOST_POINTS:,} points")
    return [[math.nan if value is None else value for value in pair] for pair in array.tolist()]


def series(artists: list[Any], noun: str, x: Axis, y: Axis) -> list[dict[str, Any]]:
    elements = []
    for index, artist in enumerate(artists):
        array = artist.get_xydata() if hasattr(artist, "get_xydata") else artist.get_offsets()
        points = [[x.value_at(across), y.value_at(up)] for across, up in pairs_of(array)]
        elements.append({"label": label_of(artist, f"{noun} {index}"), "points": points})
    return elements


def wedges(axes: Any) -> list[dict[str, Any]]:
    return [
        {
            "label": wedge.get_label(),
            "angle": float(abs(wedge.theta2 - wedge.theta1)),
            "radius": float(wedge.r),
        }
        for wedge in axes.patches
        if is_a(wedge, "patches", "Wedge")
    ]


def bars(axes: Any, x: Axis, y: Axis) -> list[dict[str, Any]]:
    elements = []
    groups = [group for group in axes.containers if is_a(group, "container", "BarContainer")]
    for index, group in enumerate(groups):
        lies = getattr(group, "orientation", None) == "horizontal"
        axis = y if lies else x
        for bar in group.patches:
            sizes = (bar.get_width(), bar.get_height())
            middle = float(bar.get_y() + sizes[1] / 2 if lies else bar.get_x() + sizes[0] / 2)
            label = axis.name_at(middle) if axis.has_names() else None
            value = axis.value_at(middle)
            elements.append(
                {
                    "label": label or (f"{value:.10g}" if isinstance(value, float) else value),
                    "group": label_of(group, f"Group {index}"),
                    "value": plain(sizes[0] if lies else sizes[1]),
                }
            )
    return elements


def boxes(axes: Any, axis: Axis, across: int) -> list[dict[str, Any]]:
    """matplotlib keeps no record of a box plot, so this knows one by its lines: two whiskers that
    stand on one position, then the caps and the median across it, then the outliers on it.

    `across` is the coordinate along which the boxes are lined up.
    """
    lines = [(line, pairs_of(line.get_xydata())) for line in axes.lines]
    strokes: dict[float, list[list[list[float]]]] = {}
    outliers: dict[float, list[float]] = {}
    for line, points in lines:
        if points and line.get_linestyle() == "None":
            # A triangle is the mean.
            if line.get_marker() != "^":
                outliers.setdefault(round(points[0][across], 6), []).extend(
                    point[1 - across] for point in points
                )
        elif len(points) == 2:
            middle = round((points[0][across] + points[1][across]) / 2, 6)
            strokes.setdefault(middle, []).append(points)
    elements = []
    for position, found in strokes.items():
        whiskers = [[start, end] for start, end in found if start[across] == end[across]]
        levels = [start[1 - across] for start, end in found if start[across] != end[across]]
        if len(whiskers) != 2 or not levels or whiskers != found[:2]:
            return []
        (first, least), (third, most) = ([point[1 - across] for point in one] for one in whiskers)
        median = levels[2] if len(levels) > 2 else levels[0]
        if not first <= median <= third:
            return []
        statistics = {"min": least, "first_quartile": first, "median": median}
        statistics.update(third_quartile=third, max=most)
        label = axis.name_at(position) or f"{position:g}"
        elements.append({"label": label, **statistics, "outliers": outliers.get(position, [])})
    return elements


def chart_of_axes(axes: Any) -> dict[str, Any]:
    titles = (axes.get_title(side) for side in ("center", "left", "right"))
    chart: dict[str, Any] = {"title": next(filter(None, titles), None)}
    if elements := wedges(axes):
        return {**chart, "type": "pie", "elements": elements}
    if axes.name != "rectilinear":
        return {**chart, "type": "unknown", "elements": []}
    x, y = Axis(axes.xaxis), Axis(axes.yaxis)
    chart.update(**x.title("x"), **y.title("y"))
    if elements := bars(axes, x, y):
        return {**chart, "type": "bar", "elements": elements}
    if elements := boxes(axes, x, 0) or boxes(axes, y, 1):
        return {**chart, "type": "box_and_whisker", "elements": elements}
    # What axhline() and axvline() draw is in other coordinates, and is no data.
    drawn = [one for one in axes.lines if one.get_transform() == axes.transData]
    drawn = [one for one in drawn if len(one.get_xydata()) > 0]
    dots = [one for one in axes.collections if is_a(one, "collections", "PathCollection")]
    dots = [one for one in dots if one.get_offset_transform() == axes.transData]
    if not drawn and not dots:
        return {**chart, "type": "unknown", "elements": []}
    is_scatter = dots or all(line.get_linestyle() == "None" for line in drawn)
    elements = series(dots, "Group", x, y) + series(drawn, "Line", x, y)
    chart.update(**x.marks("x"), **y.marks("y"))
    return {**chart, "type": "scatter" if is_scatter else "line", "elements": elements}


def chart_of(figure: Any) -> Any:
    """None for a figure with no axes."""
    charts = [chart_of_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    heading = getattr(figure, "_suptitle", None)
    title = heading.get_text() if heading else None
    if len(charts) == 1:
        return plain({**charts[0], "title": charts[0]["title"] or title})
    return plain({"type": "superchart", "title": title, "elements": charts}) if charts else None
