"""A comparison in words and readable tables, for the terminal and the report alike."""

import math
import textwrap
from collections.abc import Sequence

import pandas as pd

from respvirus.comparison.effects import Comparison

_TITLES = {
    "parameter_set": "Parameter set",
    "scenario": "Variant",
    "measure": "Measure",
    "age_group": "Age",
    "virus": "Virus",
}
_MEASURES = {"reported": "reported cases", "carer_days_lost": "carers' days lost"}


def measure_name(measure: str) -> str:
    return _MEASURES.get(measure, measure.replace("_", " "))


def main_measure(comparison: Comparison) -> str:
    return "cases" if comparison.cases_comparable else "infections"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Each estimate with its interval in one column."""
    effect, sign = ("averted", "") if "averted" in table else ("change", "+")
    shown = table[[name for name in _TITLES if name in table]].rename(columns=_TITLES)
    shown["Measure"] = shown["Measure"].map(measure_name)
    places = [
        int(abs(base) < 100 and abs(own) < 100) for base, own in table[["baseline", "variant"]].to_numpy()
    ]
    for title, name in ("In baseline", "baseline"), ("In variant", "variant"):
        shown[title] = [f"{value:,.{n}f}" for value, n in zip(table[name], places, strict=True)]
    shown[f"{effect.capitalize()} (95% interval)"] = [
        _estimate(row, f"{sign}z,.{n}f")
        for row, n in zip(table[[effect, "low", "high"]].to_numpy(), places, strict=True)
    ]
    percents = table[["percent", "percent_low", "percent_high"]].to_numpy()
    shown["% of baseline"] = [_estimate(row, f"{sign}z,.1f") for row in percents]
    return shown


def _estimate(numbers: Sequence[float], form: str) -> str:
    value, low, high = numbers
    if math.isnan(value):
        return ""
    return f"{value:{form}}" if math.isnan(low) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def incurred(comparison: Comparison) -> pd.DataFrame:
    """The costs, less those that neither arm has."""
    costs = comparison.costs()
    return costs[(costs["baseline"] > 0) | (costs["variant"] > 0)]


def cautions(comparison: Comparison) -> list[str]:
    """What a reader must know before using the numbers."""
    notes = []
    if not comparison.cases_comparable:
        notes.append(
            "Judge this study by infections, not by cases. A case is someone who stays at home with "
            "symptoms, and isolation is changed here: better isolation counts more of the ill as cases "
            "even as it prevents infections."
        )
    if comparison.replicates == 1:
        notes.append("One replicate gives no interval, so any of these differences may be chance.")
    else:
        notes.append(
            f"The 95% intervals come from the paired differences of {comparison.replicates:,} replicates. "
            "They cover chance alone, not error in the parameters or in the model."
        )
    if len(comparison.sets) == 1:
        notes[-1] += " Give several parameter sets to see how much more those matter."
    else:
        spread = comparison.spread()
        for row in spread[spread["measure"] == main_measure(comparison)].dropna(subset="lowest").itertuples():
            chance = f", and chance gives intervals {row.chance_width:.1f} wide" * (comparison.replicates > 1)
            notes.append(
                f"Over the {len(comparison.sets):,} parameter sets, “{row.scenario}” averts "
                f"{row.lowest:z.1f} to {row.highest:z.1f}% of {row.measure}: a range of "
                f"{row.highest - row.lowest:.1f} points{chance}."
            )
    if (arm := comparison.arms[0]).people_per_agent != 1:
        notes.append(
            f"{arm.agents:,} agents stand for the city's {arm.scenario.city.people:,} people. Counts are "
            "scaled to the city, and chance is larger than at full size."
        )
    return notes


def as_text(comparison: Comparison) -> str:
    measure, peak, differences = main_measure(comparison), comparison.peak(), comparison.differences()
    tables = {
        f"Averted, against “{comparison.baseline}”": comparison.averted(),
        **{
            f"{measure.capitalize()} averted by {by.removesuffix('_group')}": table[
                table["measure"] == measure
            ]
            for by, table in ((by, comparison.averted(by)) for by in ("age_group", "virus"))
        },
        "The peak week": peak[peak["measure"].str.endswith(measure)],
        "Costs": incurred(comparison),
    }
    blocks = [
        f"{title}\n{readable(table).to_string(index=False)}" for title, table in tables.items() if len(table)
    ]
    lines = [f"  {name}: {key}: {old} → {new}" for name, key, old, new in differences.to_numpy()]
    lines += [
        f"  {name}: in no input" for name in comparison.variants if name not in set(differences["scenario"])
    ]
    blocks.append("\n".join(["How the arms differ", *lines]))
    return "\n\n".join([*blocks, *(textwrap.fill(note, 110) for note in cautions(comparison))])
