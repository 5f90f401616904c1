"""Pictures as SVG text, which the browser draws. page.css gives the classes their look."""

from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple


class Layers(NamedTuple):
    """A picture. Only what has changed is sent to the browser, so most days send only the front."""

    width: float
    height: float
    back: str
    front: str = ""


def tag(name: str, inner: str = "", **attributes: Any) -> str:
    written = "".join(
        f' {key.strip("_").replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
        for key, value in attributes.items()
    )
    return f"<{name}{written}>{inner}</{name}>"


def text(words: str, x: float, y: float, **attributes: Any) -> str:
    return tag("text", escape(words), x=x, y=y, **attributes)


def tooltip(words: str) -> str:
    return tag("title", escape(words))


def dots(points: Iterable[tuple[float, float]], diameter: float, **attributes: Any) -> str:
    """As one path, which is far quicker to draw than a circle for each."""
    path = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in points)
    return tag("path", d=path, stroke_width=diameter, stroke_linecap="round", **attributes)
