"""What the reports of a hub's and a city's forecasts share."""

from typing import Any

import pandas as pd

from calibration.forecasting.scores import BANDS
from respvirus.io import charts

TERMS = {
    "Median": "the value that the outcome is as likely to exceed as to fall below",
    "90% interval": "the range that should hold the outcome nine times in ten",
}
CAPTION = "Circles are observed. The line is the median, in the 50% and 90% intervals."
_TITLES = {"low_90": "5%", "low_50": "25%", "median": "Median", "high_50": "75%", "high_90": "95%"}


def fan(table: pd.DataFrame, title: str, unit: str, *, columns: int = 4) -> charts.Chart:
    """Observations and intervals, from the columns `series`, `end`, `observed` and those of `BANDS`.

    Several series get a panel each. `unit` names the vertical axis.
    """
    # The fan opens from the last observation before it.
    opens = table.groupby("series", sort=False)["median"].shift(-1).notna() & table["median"].isna()
    table = table.assign(**{band: table[band].mask(opens, table["observed"]) for band in BANDS})
    titles = {"series": "Series", "end": "Week ending", "observed": "Observed"} | _TITLES | {"median": unit}
    return charts.curves(
        table[list(titles)].rename(columns=titles),
        "Week ending",
        unit,
        title=title,
        panel="Series" if table["series"].nunique() > 1 else None,
        bands=[("5%", "95%"), ("25%", "75%")],
        points="Observed",
        columns=columns,
    )


def number(value: float, *, share: bool = False) -> str:
    """To three digits."""
    return f"{value:.1%}" if share else f"{float(f'{value:.3g}'):,.10g}"


def interval(row: Any, *, share: bool = False) -> str:
    """A median with its 90% interval."""
    return "{} ({} to {})".format(*(number(row[key], share=share) for key in ("median", "low_90", "high_90")))
