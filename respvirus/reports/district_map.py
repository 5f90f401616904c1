"""The map of a run's districts, with a slider for the week."""

import json
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from respvirus.city.boundaries import rings_of
from respvirus.io.charts import Chart
from respvirus.io.palette import INK
from respvirus.io.report import shown
from respvirus.results import Results

RATE = "Cases per 1,000"


def district_map(results: Results) -> Chart:
    """Weekly cases per 1,000 people. Its table has a row for each district and a column for each week."""
    cases = sum(
        part.weekly("district").groupby(["district", "week_start"])["cases"].sum() for part in results.parts()
    )
    weekly = pd.Series(cases).unstack() / len(results.replicates)
    people = results.people("district").set_index("district")["people"]
    rates = (1000 * weekly.div(people.where(people > 0), axis=0)).round(2)
    columns = [f"{week:%Y-%m-%d}" for week in rates]
    table = rates.set_axis(columns, axis=1).rename_axis("District").reset_index()
    outlines = results.scenario.city.boundaries or {}
    shapes = [{"name": name, "shape": _feature(outlines[name])} for name in rates.index]
    # Altair would look into each of many thousand points, but passes text on as it is.
    source = {"values": json.dumps(shapes, separators=(",", ":")), "format": {"type": "json"}}
    date = f"{json.dumps(list(map(shown, rates.columns)))}[week - 1]"
    top = (
        float(np.nanquantile(rates, 0.995)) or 1.0
    )  # one small district's chance must not pale all the others
    areas = (
        alt.Chart(table)
        .transform_lookup(lookup="District", from_={"data": source, "key": "name", "fields": ["shape"]})  # type: ignore[arg-type]
        .transform_calculate(rate=f"datum[{json.dumps(columns)}[week - 1]]", beginning=date)
        .mark_geoshape(stroke="#7b8794", strokeWidth=0.4)
        .encode(
            alt.Shape("shape:G"),
            alt.Color("rate:Q", title=RATE).scale(scheme="blues", domain=[0, top], clamp=True),
            tooltip=[
                alt.Tooltip("District:N"),
                alt.Tooltip("beginning:N", title="Week beginning"),
                alt.Tooltip("rate:Q", title=RATE),
            ],
        )
        .project("identity", reflectY=True)
    )
    label = alt.Chart(pd.DataFrame({"once": [0]})).mark_text(
        text=alt.ExprRef(f"'Week beginning ' + {date}"), x=0, y=-8, align="left", fontSize=13, color=INK
    )
    slider = alt.binding_range(min=1, max=len(columns), step=1, name="Week of the run")
    week = alt.param(name="week", value=int(weekly.sum().argmax()) + 1, bind=slider)
    return alt.LayerChart(
        layer=[areas, label], params=[week.param], title=f"{RATE} people, by district", width=640, height=440
    )


def _feature(outline: str) -> dict[str, Any]:
    """Holes run the other way round from what they lie in, so one polygon can hold all the rings."""
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings_of(outline)}}
