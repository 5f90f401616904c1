"""The outlines of a city's districts, from a GeoJSON file, for the map in a run's report."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import StringConstraints

from respvirus.config.definitions import blaming

MOST_MB = 100
MOST_POINTS = 12_000  # that are kept, over all districts
GRIDS = (1000, 700, 500, 350, 250)  # steps across the map; the finest that keeps few enough points is taken

# Rings of whole-number coordinates with y upwards, such as "0 0 9 0 9 9;2 1 8 1 8 7".
# Text keeps run.json short.
Outline = Annotated[str, StringConstraints(pattern=r"^\d+ \d+([ ;]\d+ \d+)*$")]


def read_outlines(path: Path, districts: Sequence[str]) -> dict[str, str]:
    """Each district's outline. Whichever property of the features holds the districts' names is used."""
    with blaming(path):
        features = _features(path)
        wanted = {_key(name): name for name in districts}
        names = max(_labellings(features), key=lambda own: len(wanted.keys() & own), default=[])
        if missing := [name for key, name in wanted.items() if key not in names]:
            raise ValueError(
                f"no feature is named '{missing[0]}', and {len(missing):,} of the {len(wanted):,} districts "
                "have no outline. Give each feature a property with its name as the households spell it."
            )
        rings: dict[str, list[np.ndarray]] = {name: [] for name in districts}
        for key, feature in zip(names, features, strict=True):
            if key in wanted:
                rings[wanted[key]] += _rings(feature.get("geometry"), wanted[key])
    return _simplified(rings)


def rings_of(outline: str) -> list[list[list[int]]]:
    """The points of each ring of an outline, as GeoJSON has them."""
    rings = (np.array(ring.split(), int).reshape(-1, 2).tolist() for ring in outline.split(";"))
    return [[*ring, ring[0]] for ring in rings]


def _features(path: Path) -> list[dict[str, Any]]:
    try:
        if path.stat().st_size > MOST_MB * 10**6:
            raise ValueError(f"it is larger than {MOST_MB} MB. Simplify the outlines.")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise ValueError(f"it cannot be read: {error.strerror}. Check the path.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}. Export it as GeoJSON.") from None
    features = content.get("features") if isinstance(content, dict) else None
    if not (isinstance(features, list) and all(isinstance(feature, dict) for feature in features)):
        raise ValueError("it has no list of `features`. Export it as a GeoJSON FeatureCollection.")
    return features


def _key(name: Any) -> str:
    """Letter case and spacing do not count, nor the zeros that a spreadsheet drops from a code."""
    text = " ".join(str(name).split()).casefold()
    return text.lstrip("0") if text.isdecimal() else text


def _labellings(features: Sequence[Mapping[str, Any]]) -> Iterable[list[str]]:
    """The features' names by each property in turn, and by their ids."""
    tables = [own if isinstance(own := feature.get("properties"), dict) else {} for feature in features]
    for name in dict.fromkeys(name for table in tables for name in table):
        yield [_key(table.get(name)) for table in tables]
    yield [_key(feature.get("id")) for feature in features]


def _rings(geometry: Any, district: str) -> list[np.ndarray]:
    try:
        coordinates = geometry["coordinates"]
        polygons = {"Polygon": [coordinates], "MultiPolygon": coordinates}[geometry["type"]]
        rings = [_wound(ring, hole=i > 0) for polygon in polygons for i, ring in enumerate(polygon)]
    except (TypeError, KeyError, ValueError, IndexError):
        rings = []
    if not (rings and all(np.isfinite(ring).all() for ring in rings)):
        raise ValueError(f"'{district}' is not a Polygon or MultiPolygon. Give each district an area.")
    return rings


def _wound(ring: Any, *, hole: bool) -> np.ndarray:
    """Anticlockwise, or clockwise for a hole, which files often get wrong."""
    points = np.array(ring, float)[:, [0, 1]]
    x, y = (points - points[0]).T
    return points if (x @ np.roll(y, -1) < y @ np.roll(x, -1)) == hole else points[::-1]


def _simplified(rings: Mapping[str, list[np.ndarray]]) -> dict[str, str]:
    """Points move to a grid, which keeps shared borders together."""
    points = np.concatenate([ring for own in rings.values() for ring in own])
    low, high = points.min(axis=0), points.max(axis=0)
    in_degrees = np.abs(points[:, 0]).max() <= 360 and np.abs(points[:, 1]).max() <= 90
    shape = np.array([np.cos(np.radians((low[1] + high[1]) / 2)) if in_degrees else 1, 1])
    shape /= ((high - low) * shape).max() or 1
    for steps in GRIDS:
        corners = {
            name: [_corners(np.rint((ring - low) * shape * steps).astype(int)) for ring in own]
            for name, own in rings.items()
        }
        if sum(len(ring) for own in corners.values() for ring in own) <= MOST_POINTS:
            break
    return {name: ";".join(" ".join(map(str, ring.flat)) for ring in own) for name, own in corners.items()}


def _corners(ring: np.ndarray) -> np.ndarray:
    """Without repeated points, or those within a straight line."""
    distinct = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    before, after = distinct - np.roll(distinct, 1, axis=0), np.roll(distinct, -1, axis=0) - distinct
    corners = distinct[before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]]
    return corners if len(corners) else ring[:1]
