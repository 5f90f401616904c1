"""The same year, warmer by 1 to 4 °C.

python scenarios/warming.py [SCENARIO] [the options of respvirus compare]
"""

from typing import Any

import respvirus as rv
from respvirus.commands.compare import run_study


def study(baseline: rv.Scenario, **options: Any) -> rv.Comparison:
    variants = [
        {"name": f"+{degrees} °C", "interventions": [*baseline.interventions, rv.Warming(degrees=degrees)]}
        for degrees in (1, 2, 3, 4)
    ]
    return rv.compare(baseline, *variants, **options)


if __name__ == "__main__":
    run_study(study, __doc__)
