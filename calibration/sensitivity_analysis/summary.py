"""An analysis in words and readable tables, for the terminal and the report alike."""

import math
import textwrap

import pandas as pd

from calibration.losses import LOSS_TITLES
from calibration.sensitivity_analysis.outputs import TITLES
from calibration.sensitivity_analysis.results import Sensitivity
from respvirus.io.report import shown
from respvirus.reports import words

SHOWN = 6  # parameters of each output, in the terminal
MEANING = {
    "morris": "An elementary effect is the change in an output when one parameter moves by two thirds of its "
    "range, scaled to the whole range. μ* is the effects' mean size, and μ their mean, which gives the "
    "direction. σ is their spread, which curvature, interactions and noise raise. Noise is in every μ*: "
    "chance alone is the μ* of factors that the model never sees.",
    "sobol": "The indices are shares of the variance that the parameters cause in an output's mean. The "
    "first-order index is what a parameter causes alone, and the total index adds its interactions. The "
    "model's noise is measured by repeated runs, and is in neither.",
}


def title(result: Sensitivity, output: str) -> str:
    """An output's name for readers."""
    return f"Loss ({LOSS_TITLES[result.outputs.loss]})" if output == "loss" else TITLES[output]


def readable(result: Sensitivity, output: str) -> pd.DataFrame:
    """Each estimate with its interval in one column."""
    rows, places = result.indices().query(f"output == '{output}'"), _places(result, output)
    if result.method == "sobol":
        columns = {
            f"{name} (95% interval)": [_estimate(row, key, 3) for _, row in rows.iterrows()]
            for key, name in (("first", "First-order"), ("total", "Total"))
        }
    else:
        columns = {
            "μ* (95% interval)": [_estimate(row, "mu_star", places) for _, row in rows.iterrows()],
            "μ": [f"{value:+z,.{places}f}" for value in rows["mu"]],
            "σ": [f"{value:,.{places}f}" for value in rows["sigma"]],
            "Above the noise": ["yes" if above else "no" for above in rows["above_noise"]],
        }
    return pd.DataFrame({"Parameter": list(map(words.parameter_name, rows["parameter"])), **columns})


def describe_output(result: Sensitivity, output: str) -> str:
    """Its spread over the runs, and what chance alone does to it."""
    noise, places = result.noise().set_index("output").loc[output], _places(result, output)
    spread = f"Over all runs its mean is {noise['mean']:,.{places}f} (SD {noise['sd']:,.{places}f})."
    always = f"{noise['mean']:,.{places}f}"
    if output == "peak_week":  # the mean of weeks in different waves would be a week of neither
        weeks = result.trials()[output].quantile([0, 0.5, 1], interpolation="nearest")
        first, median, last = (shown(result.outputs.scenario.date(7 * int(week - 1))) for week in weeks)
        spread = f"The highest week begins between {first} and {last}, and on {median} in the median run."
        spread += " Effects are in weeks."
        always = f"the week from {first}"
    if not noise["sd"]:
        return f"It is {always} in every run, so there is nothing to explain."
    if result.method == "morris":
        chance = f"Chance alone gives a μ* of {_estimate(noise, 'mu_star', places)}."
    else:
        share = 100 * noise[["share", "share_low", "share_high"]]
        chance = (
            f"Chance makes {_estimate(share, 'share', 2 if share['share'] < 1 else 1, '%')} of its variance."
        )
    if leader(result, output) is None:
        chance += " No parameter stands out from that: give more --agents or --samples, or wider ranges."
    return f"{spread} {chance}"


def leader(result: Sensitivity, output: str) -> pd.Series | None:
    """The row of the most influential parameter that is above the noise."""
    rows = result.indices().query(f"output == '{output}' and above_noise")
    return rows.iloc[0] if len(rows) else None


def warnings(result: Sensitivity) -> list[str]:
    """Reasons to distrust the numbers."""
    notes = []
    if lost := int((~result.complete).sum()):
        failed = [trial for trial in result.history if trial.error]
        notes.append(
            f"{len(failed):,} of the runs failed, so {lost:,} of the {len(result.units):,} samples are "
            "left out. The indices say nothing of the parts of the ranges where runs fail. The first failed "
            f"with {failed[0].error}"
        )
    weeks = result.outputs.scenario.days // 7
    if late := int((result.trials()["peak_week"] == weeks).sum()):
        notes.append(
            f"In {late:,} of the runs the last week is the highest, so the peak may be still to come. "
            "They count with that week: run more days before relying on the indices of the peak."
        )
    return notes


def cautions(result: Sensitivity) -> list[str]:
    """What the indices hold for."""
    scenario = result.outputs.scenario
    notes = [
        "The indices hold for these ranges, with each parameter varied independently of the others: they are "
        "not those of a posterior."
    ]
    if scenario.sample_size < scenario.city.people:
        notes[-1] += (
            f" {scenario.sample_size:,} agents stand for the city's {scenario.city.people:,} people, so "
            "chance is larger than at full size."
        )
    if any(name.kind == "susceptibility" for name in result.outputs.free.names):
        notes.append("A larger susceptibility, the model's β, makes people less likely to be infected.")
    if result.outputs.observations is None:
        notes.append("The loss is left out, since it needs observations. Give --observed to include it.")
    return notes


def as_text(result: Sensitivity) -> str:
    """What the command prints."""
    blocks = [
        f"{title(result, output)}\n{textwrap.fill(describe_output(result, output), 110)}\n"
        + readable(result, output).head(SHOWN).to_string(index=False)
        for output in result.outputs.names
    ]
    notes = (
        textwrap.fill(note, 110) for note in (MEANING[result.method], *warnings(result), *cautions(result))
    )
    return "\n\n".join([*blocks, *notes])


def _places(result: Sensitivity, output: str) -> int:
    """Enough for three digits of the output's spread."""
    spread = result.noise().set_index("output")["sd"][output]
    return max(2 - math.floor(math.log10(spread)), 0) if spread else 0


def _estimate(row: pd.Series, key: str, places: int, unit: str = "") -> str:
    value, low, high = (f"{row[key + end]:,.{places}f}" for end in ("", "_low", "_high"))
    return "" if pd.isna(row[key]) else f"{value}{unit} ({low} to {high})"
