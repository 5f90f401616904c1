"""A baseline and its variants, run on the same people and random numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from respvirus.scenario import Scenario
from respvirus.studies.batch import Batch
from respvirus.studies.comparison.arms import ParameterSets, Variant, plan
from respvirus.studies.comparison.effects import Comparison

__all__ = ["Comparison", "compare"]


def compare(
    baseline: Scenario | str | Path | None,
    *variants: Variant,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    parameter_sets: ParameterSets = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    from_saved: str | Path | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Comparison:
    """Run every arm, with 10 replicates by default. `changes` replace keys in all of them.

    A variant is a scenario, its file, or a dict of changes to the baseline. `sweep` gives values for
    parameters or interventions' settings, and the whole study is repeated for each of `parameter_sets`.
    With `out`, the results are written there, and so is each run as it finishes.
    """
    batch = Batch(
        out=out,
        overwrite=overwrite,
        resume=resume,
        from_saved=from_saved,
        threads=threads,
        workers=workers,
        scheduler=scheduler,
    )
    sets = plan(batch.scenario, baseline, variants, sweep or {}, parameter_sets, changes)
    results = iter(batch.run([arm for arms in sets.values() for arm in arms]))
    comparison = Comparison({name: [next(results) for _ in arms] for name, arms in sets.items()})
    batch.publish(comparison.write)
    return comparison
