"""Runs inside the Python kernel: more formats for results, and the variables of one cell."""

from __future__ import annotations

import importlib
import json
import os
import runpy
import sys
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
MOST_CELLS = 1_000_000  # of a table whose data is sent

# What each had before, and what it was lent.
lent: dict[str, tuple[str | None, str]] = {}


def lend_variables(variables: dict[str, str]) -> None:
    take_variables_back()
    for name, value in variables.items():
        lent[name] = (os.environ.get(name), value)
        os.environ[name] = value


def take_variables_back() -> None:
    """One that the cell has set itself stays."""
    while lent:
        name, (before, value) = lent.popitem()
        if os.environ.get(name) != value:
            continue
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def load(name: str) -> dict[str, Any]:
    """Without this folder on the path, where its names could hide the user's modules."""
    return runpy.run_path(os.path.join(FOLDER, name))


def install() -> None:
    charts = load("charts.py")
    chart_of, plain = charts["chart_of"], charts["plain"]

    def figure_formats(figure: Any) -> dict[str, Any]:
        try:
            chart = chart_of(figure)
        except Exception as error:
            print(f"The figure's chart data cannot be read: {error!r}", file=sys.stderr)
            return {}
        return {"application/vnd.provost.chart+json": chart} if chart else {}

    def table_formats(table: Any) -> dict[str, Any]:
        if table.size > MOST_CELLS:
            print(f"A table of over {MOST_CELLS:,} cells has no `data`.", file=sys.stderr)
            return {}
        data = {str(name): [plain(cell) for cell in column] for name, column in table.items()}
        return {"application/vnd.provost.data+json": data}

    def as_json(value: Any) -> Any:
        if hasattr(value, "_repr_json_"):
            return value._repr_json_()
        try:
            return json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            return None

    formatters = importlib.import_module("IPython").get_ipython().display_formatter
    # By name, so that neither library is imported before the user's code does.
    bundles = formatters.mimebundle_formatter
    bundles.for_type_by_name("matplotlib.figure", "Figure", figure_formats)
    for module in ("pandas", "pandas.core.frame"):
        bundles.for_type_by_name(module, "DataFrame", table_formats)
    for kind in (dict, list):
        formatters.formatters["application/json"].for_type(kind, as_json)
