"""A pandemic coronavirus arrives in Moscow in October, among the seven seasonal viruses.

    python -m scenarios.pandemic [OUT]    or    respvirus run scenarios/pandemic.toml

All its constants are illustrative: they are fitted to no real virus.
"""

import math
import sys
from pathlib import Path

import respvirus as rv


class Pandemic(rv.Virus):
    incubation = rv.LogNormal(mu=1.55, sigma=0.4, low=1, high=21)
    illness = {"0-17": rv.Period(mean=7, variance=6), "18+": rv.Period(mean=11, variance=16)}
    load = 4.0
    symptomatic = {"0-17": 0.35, "18-59": 0.6, "60+": 0.75}
    relative_susceptibility = {"0-14": 0.5, "15+": 1.0}
    reproduction_number = 2.4
    temperature = -0.25
    immunity_days = 400
    protects_against = {"CoV": 0.5}

    def shedding(self, day: int, incubation: int, illness: int, symptomatic: bool) -> float:
        """Highest on the eve of illness, so that isolation comes late."""
        peak = 0.1 if symptomatic else 0.05
        return peak * math.exp(-abs(day - incubation) / 2.5)

    def immunity_factor(self, elapsed: float) -> float:
        """Strong for long, then fading quickly."""
        return elapsed**3


def main(out: str = "results-pandemic") -> None:
    results = rv.run(Path(__file__).with_suffix(".toml"))
    results.write(out)
    print(results.viruses().join(results.totals("virus")[["infections", "cases"]]).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
