"""The charts that reports share, as Altair charts.

Each function takes one tidy table and the names of its columns. Those names are what readers see on axes,
under the pointer and in the saved CSV, so write them for readers, and keep users' text in the cells. Series
and panels keep the table's order, or that of a categorical column.
Series differ in dash or shape as well as colour, so they read in grey.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from respvirus.io.palette import INK, colour

type Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.ConcatChart | alt.VConcatChart

_DASHES = ([1, 0], [7, 3], [2, 2], [9, 3, 2, 3], [4, 4], [13, 3], [1, 4], [6, 2, 2, 2, 2, 2])
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left")
_LABEL_LETTERS, _LEGEND_LETTERS = 28, 36  # in a line of a row's label, and of a series' name
_NUMBER_LABEL = "abs(datum.value) >= 1000 ? format(datum.value, '~s') : format(datum.value, ',~r')"
_DATE_LABEL = {"year": "%Y", "quarter": "%b", "month": "%b", "week": "%-d %b", "date": "%-d %b"}


def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    title: str,
    series: str | None = None,
    panel: str | None = None,
    bands: Sequence[tuple[str, str]] = (),
    points: str | None = None,
    shaded: Sequence[tuple[Any, Any]] = (),
    reference: float | None = None,
    log: bool = False,
    zero: bool = True,
    shared_scale: bool = False,
    shared_x: bool = True,
    columns: int = 4,
    height: int | None = None,
) -> Chart:
    """Lines of `y` against `x`, which holds dates or numbers. A blank `y` leaves a gap.

    Args:
        series: the column that names each line.
        panel: the column that names each panel. At most `columns` stand in a row.
        shared_scale, shared_x: whether all panels have one scale of `y`, and of `x`.
        bands: pairs of columns, low and high, to shade between. Overlapping bands are darker.
        points: a column to draw as open circles, such as observations.
        shaded: ranges of `x` with a grey background, such as holidays.
        reference: a value of `y` to rule a line at.
        log, zero: whether the scale of `y` is logarithmic, and whether a linear one includes 0.
        height: of a panel, in pixels.
    """
    across = _position(table, x, ticks=4 if panel and columns > 2 else 8)
    up = _position(table, y, log=log, zero=zero, ticks=4 if panel else 6)
    if panel:
        up["title"] = None  # the chart's title says it once
    layers = []
    if shaded:
        ends = {"x": across | {"field": "start"}, "x2": {"field": "end"}}
        spans = pd.DataFrame(shaded, columns=["start", "end"]).astype(table[x].dtype)
        layers.append(layer({"type": "rect", "color": "#eef1f4"}, ends, spans))
    for low, high in bands:
        edges = {"x": across, "y": up | {"field": _field(low)}, "y2": {"field": _field(high)}}
        layers.append(_band(table, series, edges))
    layers += _rule("y", reference)
    line = {"x": across, "y": up} | _series(table, series, "color", "strokeDash")
    layers.append(layer({"type": "line", "strokeWidth": 1.8, "color": colour(0)}, line))
    if points and table[points].notna().any():
        circle = {"type": "point", "color": INK, "fill": "white", "size": 28, "strokeWidth": 1, "opacity": 1}
        layers.append(layer(circle, {"x": across, "y": up | {"field": _field(points)}}))
    layers.append(_pointer(table, across, up, [y, *filter(None, [points])]))
    return _assemble(table, layers, title, series, panel, columns, height, {"x": shared_x, "y": shared_scale})


def estimates(
    table: pd.DataFrame,
    x: str,
    label: str,
    *,
    title: str,
    interval: tuple[str, str] | None = None,
    series: str | None = None,
    panel: str | None = None,
    bars: bool = False,
    reference: float | None = None,
    log: bool = False,
    zero: bool = True,
    shared_scale: bool = False,
    columns: int = 4,
) -> Chart:
    """A row for each `label`, with a dot at `x`, or a bar up to it, and a line along the `interval`.

    `interval` names the columns of its ends. The other parameters are those of `curves`, with the scale and
    the `reference` applying to `x`.
    """
    across = _position(table, x, log=log, zero=zero, ticks=3 if panel else 6)
    across["axis"]["grid"] = True
    place = {"x": across, "y": _rows(table, label)}
    if series:
        place["yOffset"] = {
            "field": _field(series),
            "type": "nominal",
            "scale": {"domain": _names(table, series)},
        }
    layers = _rule("x", reference)
    if bars:
        filled = place | _series(table, series, "color") | {"tooltip": tooltip(table)}
        layers.append(layer({"type": "bar", "color": colour(5)}, filled | {"x": across | {"stack": None}}))
    if interval:
        ends = {"x": across | {"field": _field(interval[0])}, "x2": {"field": _field(interval[1])}}
        layers.append(layer({"type": "rule", "color": INK, "strokeWidth": 1.2}, place | ends))
    if not bars:
        dot = {"type": "point", "filled": True, "size": 70, "opacity": 1, "color": colour(0)}
        layers.append(
            layer(dot, place | _series(table, series, "color", "shape") | {"tooltip": tooltip(table)})
        )
    step = max(_row_height(table, label), 11 * table[series].nunique() + 10 if series else 0)
    height = step * max(table[label].nunique(), 1)
    return _assemble(table, layers, title, series, panel, columns, height, {"x": shared_scale}, label)


def scatter(
    table: pd.DataFrame,
    x: str,
    y: str,
    *,
    title: str,
    series: str | None = None,
    panel: str | None = None,
    reference: float | None = None,
    log: bool = False,
    zero: bool = False,
    columns: int = 4,
    height: int | None = None,
) -> Chart:
    """A dot for each row. Each panel has its own two scales. The parameters are those of `curves`."""
    place = {
        "x": _position(table, x, zero=zero, ticks=3 if panel else 8),
        "y": _position(table, y, log=log, zero=zero, ticks=4 if panel else 6),
    }
    dot = {"type": "point", "filled": True, "size": 45 if len(table) < 300 else 14, "color": colour(0)}
    encoding = place | _series(table, series, "color", "shape") | {"tooltip": tooltip(table)}
    layers = [*_rule("y", reference), layer(dot, encoding)]
    return _assemble(table, layers, title, series, panel, columns, height, {"x": False, "y": False})


def heatmap(
    table: pd.DataFrame,
    x: str,
    label: str,
    value: str,
    *,
    title: str,
    form: str = ".0f",
    signed: bool = False,
    panel: str | None = None,
) -> Chart:
    """A row for each `label` and a column for each `x`, whose cell is darker the further `value` is from 0.

    Cells show their value in the d3 format `form`, if there is one. `signed` gives negative ones another hue.
    Each value of the column `panel` has its own map, two abreast and on one scale.
    """
    most = float(table[value].abs().max()) if table[value].abs().max() > 0 else 1.0
    shades = ["#e8a06c", "#ffffff", "#6db1dc"]  # pale enough to write on
    scale = (
        {"domain": [-most, 0, most], "range": shades}
        if signed
        else {"domain": [0, most], "range": shades[1:]}
    )
    angle = {"expr": f"width < {7 * _longest(table, x) * table[x].nunique()} ? 270 : 0"}  # upright if crowded
    axis = {"orient": "top", "labelAngle": angle, "ticks": False, "domain": False}
    place = {"x": _rows(table, x, 0) | {"axis": axis}, "y": _rows(table, label, 0), "tooltip": tooltip(table)}
    number = {"field": _field(value), "type": "quantitative"}
    shade = number | {"scale": scale | {"interpolate": "rgb"}} | ({"legend": None} if form else {})
    layers = [layer({"type": "rect", "stroke": "#e4e8ec"}, place | {"color": shade})]
    if form:
        layers.append(layer({"type": "text", "color": INK}, place | {"text": number | {"format": form}}))
    height = _row_height(table, label) * max(table[label].nunique(), 1)
    return _assemble(table, layers, title, panel=panel, columns=2, height=height)


def tooltip(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The tooltip encoding that shows a row of this table in full, for charts that are written by hand."""
    # Without a format, even an empty one, Vega-Lite 6.4 shows the nearest point's text as "undefined".
    formats = {"temporal": "%-d %b %Y", "quantitative": ",.15~g", "nominal": ""}
    return [
        {"field": _field(name), "title": name, "type": _kind(column), "format": formats[_kind(column)]}
        for name, column in table.items()
    ]


def differ_widely(values: pd.Series) -> bool:
    """Whether these numbers suit a logarithmic scale."""
    return bool(0 < 3 * values.min() < values.max())


def _field(name: Any) -> str:
    """Vega-Lite would read dots and brackets as a path into the row."""
    return re.sub(r"""[.\[\]'"]""", r"\\\g<0>", str(name))


def _kind(column: pd.Series) -> str:
    if pd.api.types.is_datetime64_any_dtype(column):
        return "temporal"
    return "quantitative" if pd.api.types.is_any_real_numeric_dtype(column) else "nominal"


def _names(table: pd.DataFrame, column: str) -> list[Any]:
    names = table[column].drop_duplicates()
    return (names.sort_values() if isinstance(names.dtype, pd.CategoricalDtype) else names).tolist()


def _position(
    table: pd.DataFrame, column: str, *, ticks: int, log: bool = False, zero: bool | None = None
) -> dict[str, Any]:
    """A continuous axis. `zero` is None for the axis that a curve runs along, which ends with the data."""
    channel: dict[str, Any] = {"field": _field(column), "type": _kind(table[column]), "title": column}
    axis: dict[str, Any] = {
        "tickCount": ticks,
        "grid": zero is not None,
        "labelOverlap": True,
        "labelSeparation": 4,
    }
    if channel["type"] == "temporal":
        return channel | {"title": None, "axis": axis | {"format": _DATE_LABEL}}
    scale = {"type": "log"} if log else {"zero": bool(zero), "nice": zero is not None}
    if not log:
        axis["labelExpr"] = _NUMBER_LABEL
    return channel | {"scale": scale, "axis": axis}


def _rows(table: pd.DataFrame, label: str, padding: float = 0.2) -> dict[str, Any]:
    lines = _wrapped("datum.label", _LABEL_LETTERS)
    axis = {"labelExpr": lines, "ticks": False, "domain": False, "labelPadding": 6, "labelLimit": 0}
    # Vega hangs further lines below the first, so the label moves up by half of them.
    axis["labelOffset"] = {"expr": f"-6 * (length({lines}) - 1)"}
    scale = {"domain": _names(table, label), "paddingInner": padding}
    return {"field": _field(label), "type": "nominal", "title": None, "scale": scale, "axis": axis}


def _wrapped(text: str, letters: int) -> str:
    """A Vega expression for the lines of a text, broken at spaces where it has them."""
    line = rf"(.{{1,{letters}}})(\\s+|$)|(.{{{letters}}})"
    return rf"split(trim(replace({text}, regexp('{line}', 'g'), '$1$3\n')), '\n')"


def _longest(table: pd.DataFrame, column: str) -> int:
    return max((len(str(name)) for name in _names(table, column)), default=0)


def _row_height(table: pd.DataFrame, label: str) -> int:
    return 9 + 12 * max((len(textwrap.wrap(str(n), _LABEL_LETTERS)) for n in _names(table, label)), default=1)


def _series(table: pd.DataFrame, column: str | None, *channels: str) -> dict[str, Any]:
    if column is None:
        return {}
    names = _names(table, column)
    ranges = {
        "color": [colour(i) for i in range(len(names))],
        "strokeDash": [_DASHES[i % len(_DASHES)] for i in range(len(names))],
        "shape": [_SHAPES[i % len(_SHAPES)] for i in range(len(names))],
    }
    legend: dict[str, Any] = {"title": None, "symbolLimit": 0, "symbolOpacity": 1}
    legend["labelExpr"] = _wrapped("datum.label", _LEGEND_LETTERS)
    if "strokeDash" in channels:
        legend |= {"symbolType": "stroke", "symbolSize": 700, "symbolStrokeWidth": 2}
    field = {"field": _field(column), "type": "nominal", "legend": legend}
    return {name: field | {"scale": {"domain": names, "range": ranges[name]}} for name in channels}


def _band(table: pd.DataFrame, series: str | None, edges: dict[str, Any]) -> alt.Chart:
    """Its colour comes from a copy of the series' column, which keeps it out of the lines' legend."""
    area = {"type": "area", "opacity": 0.22, "color": colour(0)}
    if series is None:
        return layer(area, edges)
    fill = _series(table, series, "color")["color"] | {"field": "band_of", "legend": None}
    return layer(
        area, edges | {"fill": fill}, transform=[{"calculate": f"datum[{series!r}]", "as": "band_of"}]
    )


def layer(mark: Any, encoding: dict[str, Any], data: Any = alt.Undefined, **more: Any) -> alt.Chart:
    """One mark, from Vega-Lite's plain dictionaries, which are far quicker than Altair's channel classes."""
    return alt.Chart(data, mark=mark, encoding=alt.FacetedEncoding(**encoding), **more)


def _rule(channel: str, value: float | None) -> list[alt.Chart]:
    if value is None:
        return []
    once = pd.DataFrame({"at": [value]})
    return [
        layer(
            {"type": "rule", "color": INK, "strokeWidth": 0.7},
            {channel: {"datum": value, "type": "quantitative"}},
            once,
        )
    ]


def _pointer(table: pd.DataFrame, x: dict[str, Any], y: dict[str, Any], values: Sequence[str]) -> alt.Chart:
    """Marks the value nearest to the pointer, and shows its row."""
    nearest = {"type": "point", "on": "pointerover", "clear": "pointerout", "nearest": True}
    visible = {"condition": {"param": "pointed", "empty": False, "value": 1}, "value": 0}
    return layer(
        {"type": "point", "filled": True, "color": INK, "size": 45},
        {"x": x, "y": y | {"field": "pointed_value"}, "opacity": visible, "tooltip": tooltip(table)},
        transform=[
            {"fold": [_field(name) for name in values], "as": ["pointed_column", "pointed_value"]},
            {"filter": "isValid(datum.pointed_value)"},
        ],
        params=[alt.SelectionParameter(name="pointed", select=nearest)],
    )


def _assemble(
    table: pd.DataFrame,
    layers: list[alt.Chart],
    title: str,
    series: str | None = None,
    panel: str | None = None,
    columns: int = 1,
    height: int | None = None,
    shared: dict[str, bool] | None = None,
    label: str | None = None,
) -> Chart:
    """The widths here serve notebooks. A report sets its own, with the help of `usermeta`."""
    hints = {"longestSeries": min(_longest(table, series), _LEGEND_LETTERS) if series else 0}
    if not panel:
        return alt.LayerChart(
            data=table, layer=layers, title=title, width=640, height=height or 260, usermeta=hints
        )
    names = _names(table, panel)
    columns = max(1, min(columns, len(names)))
    if label:
        hints["labelWidth"] = 12 + 6 * min(_longest(table, label), _LABEL_LETTERS)
    header = {"labelExpr": _wrapped("datum.value", 28 if columns > 2 or label else 42)}
    scales = {channel: "shared" if same else "independent" for channel, same in (shared or {}).items()}
    axes = {"x": "independent"} if label else {"x": "independent", "y": "independent"}
    return alt.FacetChart(
        data=table,
        spec=alt.LayerChart(
            layer=layers, width=760 // columns - 50, height=height or (110 if columns > 2 else 150)
        ),
        facet={"field": _field(panel), "type": "nominal", "sort": names, "title": None, "header": header},
        columns=columns,
        resolve={"scale": scales, "axis": axes},
        spacing=14,
        title=title,
        usermeta=hints,
    )
