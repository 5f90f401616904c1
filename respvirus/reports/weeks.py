"""Weekly tables, made ready for charts."""

from collections.abc import Sequence

import pandas as pd

from respvirus.reports import words

WEEK = "Week beginning"


def for_readers(table: pd.DataFrame) -> pd.DataFrame:
    """With `week_start` as `WEEK`, headings for readers, and ages and viruses in words."""
    if "age_group" in table:
        table = table.assign(age_group=table["age_group"].astype(str).map(words.age_name))
    return words.titled(table.rename(columns={"week_start": WEEK}))


def every_week(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """With a blank row for each week that a group of `by` lacks, so that its curve shows the gap."""
    weeks = pd.date_range(table["week_start"].min(), table["week_start"].max(), freq="7D")
    grid = pd.DataFrame({"week_start": weeks.union(table["week_start"].unique())})
    if by:
        grid = table[list(by)].drop_duplicates().sort_values(list(by)).merge(grid, how="cross")
    return grid.merge(table, how="left", on=[*by, "week_start"])
