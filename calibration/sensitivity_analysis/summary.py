"""An analysis in words and readable tables, for the terminal and the report alike."""

import math
import textwrap

import pandas as pd

from calibration.losses import LOSS_TITLES
from calibration.sensitivity_analysis.outputs import TITLES
from calibration.sensitivity_analysis.results import Sensitivity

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
    return pd.DataFrame({"Parameter": rows["parameter"].tolist(), **columns})


def describe_output(result: Sensitivity, output: str) -> str:
    noise, places = result.noise().set_index("output").loc[output], _places(result, output)
    if not noise["sd"]:
        return f"It is {noise['mean']:,.{places}f} in every run, so there is nothing to explain."
    spread = f"Over all runs its mean is {noise['mean']:,.{places}f} (SD {noise['sd']:,.{places}f})."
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


def cautions(result: Sensitivity) -> list[str]:
    """What a reader must know before using the numbers."""
    scenario, notes = result.outputs.scenario, []
    if lost := int((~result.complete).sum()):
        failed = [trial for trial in result.history if trial.error]
        notes.append(
            f"{len(failed):,} of the runs failed, so {lost:,} of the {len(result.units):,} samples are "
            "left out. The indices say nothing of the parts of the ranges where runs fail. The first failed "
            f"with {failed[0].error}"
        )
    notes.append(
        "The indices hold for these ranges, with each parameter varied independently of the others: they are "
        "not those of a posterior."
    )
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
    blocks = [
        f"{title(result, output)}\n{textwrap.fill(describe_output(result, output), 110)}\n"
        + readable(result, output).head(SHOWN).to_string(index=False)
        for output in result.outputs.names
    ]
    notes = (textwrap.fill(note, 110) for note in (MEANING[result.method], *cautions(result)))
    return "\n\n".join([*blocks, *notes])


def _places(result: Sensitivity, output: str) -> int:
    """Enough for three digits of the output's spread."""
    spread = result.noise().set_index("output")["sd"][output]
    return max(2 - math.floor(math.log10(spread)), 0) if spread else 0


def _estimate(row: pd.Series, key: str, places: int, unit: str = "") -> str:
    value, low, high = (f"{row[key + end]:,.{places}f}" for end in ("", "_low", "_high"))
    return "" if pd.isna(row[key]) else f"{value}{unit} ({low} to {high})"
