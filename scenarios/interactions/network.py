"""The dynamic Bayesian network, and which of its arcs to believe."""

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from dbn_learning import DBNLearner, DynamicNetwork
from respvirus.io import InputError
from scenarios.interactions.counts import FEWEST_SEASONS, columns, learner, mismatch_test, tidy
from scenarios.interactions.series import Series

FALSE_DISCOVERIES = 0.05
SURE = 0.9  # the confidence at which a driver's arc is reported
MOST_VIRUSES, MOST_SEASONS = 20, 1000
ARC = ["parent", "lag", "child"]


@dataclass(frozen=True, eq=False)
class Network:
    series: Series
    sequences: pd.DataFrame  # what the learner was given
    model: DynamicNetwork
    candidates: pd.DataFrame  # every possible arc

    @property
    def arcs(self) -> pd.DataFrame:
        """Those that are reported."""
        return self.candidates[self.candidates["reported"]].drop(columns=["learned", "reported"])

    @property
    def between_viruses(self) -> pd.DataFrame:
        """The candidates that are no driver's."""
        return self.candidates.dropna(subset="p_value")

    @property
    def seasons(self) -> int:
        """Those that have any value."""
        return len(self.series.seasons_with_values)

    def notes(self) -> list[str]:
        """What these data can and cannot support."""
        series, notes = self.series, list(self.series.notes)
        if self.seasons < FEWEST_SEASONS:
            notes.append(
                f"The data are too short: an arc takes {FEWEST_SEASONS} years, regions or replicates to tell "
                f"from the season that all viruses share, and they have {self.seasons}."
            )
        if series.places and not series.by_year:
            notes.append(
                "The regions stand for seasons. They must not overlap, and whatever else sets a region apart "
                "for two viruses at once looks like an arc."
            )
        if absent := [name for name in ("temperature", "school") if name not in series.drivers]:
            notes.append(
                f"The data have no {' and no '.join(absent)} driver. The usual season stands in, which "
                "misses a cold spell or a holiday that only some seasons have. Give them with --drivers."
            )
        return notes


def learn(
    series: Series, *, memory: float = 8, bootstrap: int = 100, seed: int = 0, workers: int | None = None
) -> Network:
    """`memory` is the half-life, in weeks, of a virus's influence; `bootstrap` gives the confidence."""
    if not 0.5 <= memory <= 520:
        raise InputError(f"memory: {memory} is not allowed. Give from 0.5 to 520 weeks.")
    if not 2 <= len(names := list(series.viruses)) <= MOST_VIRUSES:
        raise InputError(f"viruses: there are {len(names)}. Choose 2 to {MOST_VIRUSES} with --viruses.")
    if len(series.sequences) > MOST_SEASONS:
        raise InputError(f"there are {len(series.sequences):,} sequences. Give {MOST_SEASONS:,} at most.")
    inputs = columns(series, memory, None)
    z, p = mismatch_test(series, inputs, seed)
    if series.tests is not None:
        # More testing raises all counts, and one virus's wave lowers the others' shares. Both must agree.
        inputs = columns(series, memory, series.tests)
        count_z, count_p, (z, p) = z, p, mismatch_test(series, inputs, seed)
        p = np.where(z * count_z > 0, np.maximum(p, count_p), 1)
    rows = [
        (names[a], 1, names[b], f"{names[a]} recent", z[a, b], p[a, b])
        for a, b in permutations(range(len(names)), 2)
    ] + [(*arc, arc[0], np.nan, np.nan) for arc in product(series.drivers, (0, 1), names)]
    table = pd.DataFrame(rows, columns=[*ARC, "variable", "z", "p_value"])
    arcs = list(zip(table["variable"], table["lag"], table["child"], strict=True))
    # AIC is generous, since the mismatched seasons have the last word.
    options = {"criterion": "aic", "bootstrap": bootstrap, "seed": seed, "threads": workers}
    learned = learner(series, inputs, [], arcs, method="hill-climbing", **options)
    return Network(series, tidy(inputs), learned.model_, _judged(table, arcs, learned))


def _judged(table: pd.DataFrame, arcs: list[tuple[str, int, str]], learned: DBNLearner) -> pd.DataFrame:
    """The candidates, which the learner knows as `arcs`, with their evidence and the verdict."""
    tested, slopes = table["p_value"].notna(), _slopes(learned.model_).reindex(arcs).to_numpy()
    table.loc[tested, "q_value"] = false_discovery_control(table.loc[tested, "p_value"])
    effects = table["z"].where(table["z"].abs() > 0, slopes)
    table["sign"] = np.select([effects < 0, effects > 0], ["negative", "positive"], "")
    table["learned"], table["confidence"] = np.isfinite(slopes), np.nan
    if learned.confidence_ is not None:
        shares = learned.confidence_.query("network == 'transition'").set_index(ARC)["confidence"]
        table["confidence"] = shares.reindex(arcs).fillna(0).array
    sure = np.where(tested, table["q_value"] <= FALSE_DISCOVERIES, table["confidence"] >= SURE)
    table = _one_way(table.assign(reported=table["learned"] & sure, size=table["z"].abs()))
    table = table.sort_values(["p_value", "size"], ascending=[True, False])
    shown = [*ARC, "sign", "confidence", "z", "p_value", "q_value", "both_ways", "learned", "reported"]
    return table[shown].round({"z": 2}).reset_index(drop=True)


def _slopes(model: DynamicNetwork) -> pd.Series:
    """Each transition arc's coefficient."""
    slopes = {
        (effect.variable.name, column // len(model.variables), variable.name): effect.coefficients.item()
        for variable, node in zip(model.variables, model.networks[-1], strict=True)
        for column, effect in zip(node.parents, getattr(node, "effects", ()), strict=True)
    }
    return pd.Series(slopes)


def _one_way(table: pd.DataFrame) -> pd.DataFrame:
    """Of two opposite arcs, the weaker may be an echo: if A holds B down, B's cases tell of A's immunity."""
    arcs = pd.MultiIndex.from_frame(table[ARC[::-1]])
    opposite = table[table["reported"]].set_index(ARC)["size"].reindex(arcs).to_numpy()
    return table.assign(
        both_ways=table["reported"] & np.isfinite(opposite),
        reported=table["reported"] & ~(opposite > table["size"]),
    )
