"""FluSight's rounds, forecast from the data as they stood on each date, beside three of the hub's entrants.

python benchmarks/flusight.py SEASON...

The seasons are 2023/24, on which the design was chosen, and 2024/25, which is the test.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from reference import SHARED

from calibration import forecast_hub
from calibration.forecasting.scores import covers, weighted_interval_score

HUBS, TARGET, BASELINE = SHARED / "hubs", "wk inc flu hosp", "FluSight-baseline"
TASK = ["reference_date", "location", "horizon"]


def vintages() -> pd.DataFrame:
    return pd.read_csv(HUBS / "flusight_vintages.csv.gz", dtype={"location": str})


def entrants(season: str) -> pd.DataFrame:
    """Their scores on horizons 0 to 3, without the national total."""
    scores = pd.read_csv(HUBS / "flusight_scores.csv.gz", dtype={"location": str})
    return scores[(scores["season"] == season) & (scores["location"] != "US")].set_index(TASK)


def with_vintages(folder: Path) -> None:
    """Make `folder` the hub, with a time series whose versions were each published on a round's Wednesday."""
    shutil.copytree(HUBS / "flusight" / "hub-config", folder / "hub-config", copy_function=shutil.copyfile)
    table = vintages()
    table["as_of"] = pd.to_datetime(table.pop("reference_date")) - pd.Timedelta(days=3)
    (folder / "target-data").mkdir()
    table.assign(target=TARGET).to_csv(folder / "target-data" / "time-series.csv", index=False)


def scored(quantiles: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    """`quantiles` have a row for each task, which must include all of the baseline's."""
    values, truth = quantiles.loc[baseline.index].to_numpy().T, baseline["observed"].to_numpy()
    columns = {"wis": weighted_interval_score(values, truth), "in95": covers(values, truth, 0.95)}
    return pd.DataFrame(columns | {"in50": covers(values, truth, 0.5)}, baseline.index)


def main(season: str, hub: Path) -> None:
    others = entrants(season)
    baseline = others[others["model"] == BASELINE]
    dates = baseline.index.unique("reference_date")
    rows = pd.concat(forecast_hub(hub, date, target=TARGET).hubverse() for date in dates)
    ours = scored(rows.pivot(index=TASK, columns="output_type_id", values="value"), baseline)
    table = pd.concat([others, ours.assign(model="respvirus")]).join(baseline["wis"].rename("baseline"))
    table = table.dropna(subset="baseline").astype({"in50": float, "in95": float})
    sums = table.groupby(["model", "horizon"])[["wis", "baseline"]].sum()
    totals = sums.groupby("model").sum()
    summary = (sums["wis"] / sums["baseline"]).unstack().add_prefix("horizon ")
    summary.insert(0, "relative WIS", totals["wis"] / totals["baseline"])
    summary = summary.join(table.groupby("model")[["in50", "in95"]].mean())
    print(f"{season}, {len(dates)} rounds", summary.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with_vintages(Path(folder))
        for season in sys.argv[1:] or sys.exit(__doc__):
            main(season, Path(folder))
