"""report.html for a hub's forecast."""

import numpy as np
import pandas as pd

from calibration.forecasting.charts import CAPTION, TERMS, fan, interval, number
from calibration.forecasting.hubs.forecast import HubForecast
from calibration.forecasting.hubs.series import Projection
from calibration.forecasting.hubs.target_data import WEEK
from calibration.forecasting.scores import BANDS, HORIZON
from respvirus.io.report import Report, shown

WEEKS_SHOWN = 20  # before the round
MOST_PANELS = 120


def build_report(result: HubForecast) -> Report:
    """The answer and any warning, then each target's series, then what was left out."""
    report = Report(
        f"Forecast for {result.round.hub}", f"The round of {shown(result.round.date)} · {result.file_name}"
    )
    report.answer(" ".join(summary(result)))
    for warning in result.warnings:
        report.warning(warning)
    report.terms(TERMS)
    for name, projection in result.projections.items():
        target, table = projection.observed.target, _weekly(projection)
        title, unit = (
            target.target_name[:1].upper() + target.target_name[1:],
            target.target_units.capitalize(),
        )
        report.section(title)
        order = table["series"].unique()
        if _has_total(table):
            report.figure(
                fan(table[table["series"] == order[0]], f"{title}: {order[0]}", unit), CAPTION, name=name
            )
            order, name = order[1:], f"{name}, by series"
        some = "" if len(order) <= MOST_PANELS else f" These are the largest {MOST_PANELS}."
        chart = fan(table[table["series"].isin(order[:MOST_PANELS])], title, unit)
        report.figure(chart, f"{CAPTION} Each panel has its own scale.{some}", name=name)
        report.details("Medians and 90% intervals, by the week's last day", _ahead(table, projection))
    report.section("How it was made")
    report.text(
        "Boosted trees learned to forecast from thousands of simulated seasons, and then from these series' "
        f"own past. Only weeks that ended before {shown(result.round.opens)}, when submissions opened, count."
    )
    for note in result.notes:
        report.text(note)
    return report


def summary(result: HubForecast) -> list[str]:
    """Sentences on each weekly target, and on the file."""
    sentences = []
    for projection in result.projections.values():
        table, target = _weekly(projection), projection.observed.target
        last = table.dropna(subset="observed").groupby("series", sort=False)["observed"].last()
        ahead = table[table["end"] == table["end"].max()].set_index("series")
        sentence = (
            f"'{target.target_id}' is more likely to rise than not in {(ahead['median'] > last).sum()} of "
        )
        sentence += f"{len(ahead)} series by {shown(table['end'].max())}."
        if _has_total(table) or len(ahead) == 1:
            sentence += (
                f" For {ahead.index[0]}, it goes from {number(last.iloc[0])} to {interval(ahead.iloc[0])}, "
            )
            sentence += "as a median with its 90% interval."
        sentences.append(sentence)
    return [*sentences, f"The file's {len(result.table):,} rows pass the checks of the hub's tasks.json."]


def overview(result: HubForecast) -> pd.DataFrame:
    """The next four weeks of each target's largest series, as medians with 90% intervals."""
    tables = {name: _ahead(_weekly(own), own).head() for name, own in result.projections.items()}
    return pd.concat(tables, names=["Target", "Series"])


def _weekly(projection: Projection) -> pd.DataFrame:
    """A row for each week of each series that reports, the largest first."""
    weeks = projection.weeks[projection.weeks <= projection.last_week + HORIZON * WEEK][
        -WEEKS_SHOWN - HORIZON :
    ]
    observed = projection.observed.values.reindex(weeks)
    bands = np.quantile(projection.paths[:, :, projection.weeks.isin(weeks)], list(BANDS.values()), axis=0)
    bands = np.rint(bands) if projection.observed.target.is_count else bands
    tables = []
    for place in np.flatnonzero(projection.observed.reporting):
        own = observed.iloc[:, place]
        ahead = weeks > (own.last_valid_index() or weeks[0])
        table = {"series": projection.observed.names[place], "end": weeks, "observed": own.to_numpy()}
        tables.append(
            pd.DataFrame(table | dict(zip(BANDS, np.where(ahead, bands[:, place], np.nan), strict=True)))
        )
    return pd.concat(sorted(tables, key=lambda table: -table["observed"].sum()), ignore_index=True)


def _has_total(table: pd.DataFrame) -> bool:
    """Whether the largest series is about the sum of the others, as a nation is of its states."""
    sums = table.groupby("series", sort=False)["observed"].sum()
    return len(sums) > 2 and bool(np.isclose(sums.iloc[0], sums.iloc[1:].sum(), rtol=0.03))


def _ahead(table: pd.DataFrame, projection: Projection) -> pd.DataFrame:
    rows = table[table["end"] > projection.last_week]
    cells = rows.assign(text=rows.apply(interval, axis=1)).pivot(index="series", columns="end", values="text")
    return cells.loc[rows["series"].unique()].rename(columns=shown).rename_axis("Series")
