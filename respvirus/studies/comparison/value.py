"""What a variant is worth: its cost for each QALY, and how many must be immunised to avert one outcome."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from respvirus.interventions.immunisation import Immunisation
from respvirus.results import Results
from respvirus.scenario import Scenario
from respvirus.studies.comparison.economics import Economics
from respvirus.studies.comparison.intervals import effects, ratio

type Row = dict[str, Any]


def valued(arm: Results, economics: Economics) -> pd.DataFrame:
    """A row for each replicate, kind (costs or qalys) and item, with its discounted value."""
    return pd.DataFrame(economics.values(arm), columns=["replicate", "kind", "item", "value"])


def cost_effectiveness(arms: Sequence[Results], economics: Economics) -> Iterator[Row]:
    """A row for each variant, against the first arm."""
    totals = [valued(arm, economics).groupby(["replicate", "kind"])["value"].sum().unstack() for arm in arms]
    drawn = arms[0].drawn
    for arm, total in zip(arms[1:], totals[1:], strict=True):
        change = (total - totals[0]).reindex(columns=["costs", "qalys"], fill_value=0)
        cost, gained = change["costs"].to_numpy(), 0 - change["qalys"].to_numpy()
        row: Row = {"scenario": arm.scenario.name}
        row |= _named("cost", _mean(cost, drawn)) | _named("qalys_gained", _mean(gained, drawn))
        row |= _named("cost_per_qaly", ratio(cost, gained, drawn))
        if economics.threshold:
            row |= _named("net_benefit", _mean(economics.threshold * gained - cost, drawn))
        yield row


def targets(baseline: Scenario, variant: Scenario) -> list[str]:
    """The viruses against which the variant immunises in a way that the baseline does not."""
    added = (
        own
        for own in variant.interventions
        if isinstance(own, Immunisation) and own not in baseline.interventions
    )
    names = {virus.casefold() for entry in added for virus in entry.efficacy}
    return [virus.name for virus in variant.viruses if virus.name.casefold() in names]


def immunisation(
    arms: Sequence[Results], runs: Sequence[tuple[str, pd.DataFrame]], costs: pd.DataFrame
) -> Iterator[Row]:
    """A row for each variant that immunises, and each measure. `runs` has each measure with its counts."""
    baseline, drawn = arms[0].scenario, arms[0].drawn
    doses = costs.reindex(columns=["doses", "later_doses"]).fillna(0)
    costs = costs.assign(people=(doses["doses"] - doses["later_doses"]).to_numpy())

    def totals(table: pd.DataFrame, column: str, arm: Scenario) -> np.ndarray:
        sums = table[table["scenario"] == arm.name].groupby("replicate")[column].sum()
        return sums.reindex(range(1, len(arms[0].replicates) + 1), fill_value=0).to_numpy(float)

    for arm in (own.scenario for own in arms[1:]):
        people = totals(costs, "people", arm) - totals(costs, "people", baseline)
        for measure, table in runs if (viruses := targets(baseline, arm)) else ():
            row: Row = {"scenario": arm.name, "viruses": ", ".join(viruses), "measure": measure}
            row["immunised"] = people.mean()
            for prefix, counts in ("", table[table["virus"].isin(viruses)]), ("net_", table):
                old, new = (totals(counts, measure, own)[None] for own in (baseline, arm))
                found = {name: value.item() for name, value in effects(old, new, -1, drawn).items()}
                row |= _named(f"{prefix}averted", [found[name] for name in ("change", "low", "high")])
                row[f"{prefix}percent"] = found["percent"]
                if not prefix:
                    needed = ratio(people, (old - new)[0], drawn) if people.mean() > 0 else [np.nan] * 3
                    row |= _named("number_needed", needed)
            yield row


def _mean(changes: np.ndarray, drawn: int) -> list[float]:
    found = effects(np.zeros((1, changes.size)), changes[None], 1, drawn)
    return [found[name].item() for name in ("change", "low", "high")]


def _named(name: str, estimate: Sequence[float]) -> Row:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
