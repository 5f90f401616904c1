"""report.html for a city's forecast."""

import pandas as pd

from calibration.forecasting.charts import CAPTION, TERMS, fan, interval, number
from calibration.forecasting.results import SERIES, SIMULATOR, Forecast, Paths
from calibration.forecasting.scores import HORIZON
from calibration.forecasting.seasons import Series
from respvirus.data import ALL
from respvirus.io import charts
from respvirus.io.report import Report, shown
from respvirus.reports.inputs import add_inputs

_PARTS = {
    SIMULATOR: "learned from {runs:,} runs of the scenario",
    "past seasons": "learned from the past seasons, and takes the interventions' effect from the runs",
    "general": "takes only the interventions' effect from the runs",
}


def build_report(result: Forecast) -> Report:
    """The answer and any warning, then the weeks, the peak and the inputs."""
    scenario, main = result.season.scenario, _widest(result)
    weekly, peaks, share = result.weekly(), result.peaks(), main.series.target == "positivity"
    report = Report(
        f"Forecast for {scenario.city.name}",
        f"Observed to {shown(result.reference_date)}, the season's week {result.week}",
    )
    report.answer(" ".join(summary(result)))
    for warning in result.warnings:
        report.warning(warning)
    ahead, peak = _of(weekly, main.series).set_index("horizon"), _of(peaks, main.series).iloc[0]
    report.headline(
        {
            "Next week": number(ahead.at[1, "median"], share=share),
            f"In {HORIZON} weeks": number(ahead.at[HORIZON, "median"], share=share),
            "Peak": number(peak["median"], share=share),
            "Chance that it has passed": _chance(peak["chance_passed"]),
        }
    )
    report.terms(TERMS)
    weekly["series"] = [_title(Series(*row)) for row in weekly[SERIES].to_numpy()]
    weekly["end"] = weekly["week_start"] + pd.Timedelta(days=6)
    near, unit = weekly[weekly["horizon"] <= HORIZON], "Positivity" if share else "Reported cases"
    report.section("The next four weeks")
    report.figure(fan(_of(near, main.series), _title(main.series), unit), CAPTION, name="weekly")
    if len(others := near.drop(_of(near, main.series).index)):
        chart = fan(others, "The other series", "Median", columns=2 if len(result.paths) <= 9 else 4)
        report.figure(chart, "Each panel has its own scale.", name="series")
    report.table(overview(result), "Medians and 90% intervals, by the week's last day")
    report.section("The peak")
    caption = f"{CAPTION} The weeks after the next four are far less certain."
    report.figure(fan(_of(weekly, main.series), "The rest of the season", unit), caption, name="season")
    _, weeks, chances = result.peak(main)
    table = pd.DataFrame({"Week beginning": result.week_starts(main, weeks), "Chance (%)": 100 * chances})
    title = "The chance that each week is the season's highest"
    report.figure(charts.curves(table, "Week beginning", "Chance (%)", title=title, height=160), name="peak")
    report.table(_peaks_table(peaks), "The highest week, observed weeks included")
    report.section("How it was made")
    parts = [
        f"The part '{name}', with a share of {share:.0%}, {_PARTS[name].format(**result.inputs)}."
        for name, share in result.shares.items()
    ]
    report.text(" ".join(["Boosted trees learned to forecast from thousands of simulated seasons.", *parts]))
    for note in result.notes:
        report.text(note)
    add_inputs(report, scenario)
    return report


def summary(result: Forecast) -> list[str]:
    """Sentences on the widest series."""
    series = _widest(result).series
    ahead, peak = _of(result.weekly(), series).set_index("horizon"), _of(result.peaks(), series).iloc[0]
    first, last, highest = (_interval(row) for row in (ahead.loc[1], ahead.loc[HORIZON], peak))
    return [
        f"{_title(series)}, observed to {result.reference_date}, as medians with 90% intervals:",
        f"{first} next week, and {last} in {HORIZON} weeks.",
        f"The peak is {highest}. The chance that it has passed is {_chance(peak['chance_passed'])}.",
    ]


def overview(result: Forecast) -> pd.DataFrame:
    """Each series' next four weeks, as medians with 90% intervals."""
    ahead = result.weekly().query(f"1 <= horizon <= {HORIZON}")
    rows = {
        _title(own.series): [_interval(row) for _, row in _of(ahead, own.series).iterrows()]
        for own in result.paths
    }
    ends = _of(ahead, _widest(result).series)["week_start"] + pd.Timedelta(days=6)
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(map(shown, ends)))


def _widest(result: Forecast) -> Paths:
    return max(
        result.paths,
        key=lambda own: (own.series.target == "cases", own.series.count(ALL), pd.Series(own.observed).sum()),
    )


def _of(table: pd.DataFrame, series: Series) -> pd.DataFrame:
    return table[(table[SERIES] == list(series)).all(axis=1)]


def _title(series: Series) -> str:
    parts = [] if series.virus == ALL else [series.virus if series.virus.count("+") < 3 else "other viruses"]
    parts += [] if series.age_group == ALL else [f"ages {series.age_group}"]
    parts += ["positivity"] if series.target == "positivity" else []
    title = ", ".join(parts) or "all cases"
    return title if title.startswith(series.virus) and series.virus != ALL else title.capitalize()


def _chance(value: float) -> str:
    return "under 1%" if value < 0.01 else "over 99%" if value > 0.99 else f"{value:.0%}"


def _interval(row: pd.Series) -> str:
    return interval(row, share=row["target"] == "positivity")


def _peaks_table(peaks: pd.DataFrame) -> pd.DataFrame:
    rows = {
        _title(Series(*row[SERIES])): {
            "Median (90% interval)": _interval(row),
            "Likeliest week begins": row["week_start"],
            "Its chance": _chance(row["chance"]),
            "Chance that it has passed": _chance(row["chance_passed"]),
        }
        for _, row in peaks.iterrows()
    }
    return pd.DataFrame.from_dict(rows, orient="index")
