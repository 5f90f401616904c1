"""A town whose people stay at home while a housemate is off sick, beside the same town without the habit.

    python -m scenarios.cautious_town    or    respvirus serve scenarios/cautious_town.toml

The habit's strength is illustrative.
"""

from pathlib import Path

import pandas as pd

import respvirus as rv


class Cautious(rv.Person):
    caution = 0.7  # the chance of staying in on a day when a housemate is isolated

    def goes_out(self) -> bool:
        housemate_is_ill = any(other.course and other.course.isolated for other in self.household.members)
        if housemate_is_ill and self.random.random() < self.caution:
            return False
        return super().goes_out()

    def isolation_chance(self, virus: rv.Virus, day_of_illness: int) -> float:
        """Teachers never work through symptoms."""
        return 1.0 if self.is_teacher else super().isolation_chance(virus, day_of_illness)


def study(replicates: int = 5, days: int = 365) -> pd.DataFrame:
    """Infections in each replicate, with and without the habit."""
    cautious = rv.Scenario.load(Path(__file__).with_suffix(".toml"), replicates=replicates, days=days)
    towns = {"usual": cautious.replace(classes=[]), "cautious": cautious}
    return pd.DataFrame({name: rv.run(town).totals()["infections"] for name, town in towns.items()})


if __name__ == "__main__":
    print(study().agg(["mean", "std"]).round())
