"""A baseline and its variants, run on the same people and random numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from respvirus.scenario import Scenario
from respvirus.studies.batch import Batch
from respvirus.studies.comparison.arms import ParameterSets, Variant, plan
from respvirus.studies.comparison.economics import Economics
from respvirus.studies.comparison.effects import Comparison, Prices
from respvirus.studies.run_files import RunStore

__all__ = ["Comparison", "compare"]


def compare(
    baseline: Scenario | str | Path | None,
    *variants: Variant,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    parameter_sets: ParameterSets = (),
    economics: Prices = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    resume: bool = False,
    xlsx: bool = False,
    from_saved: str | Path | None = None,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Comparison:
    """Run every arm, with 10 replicates by default. `changes` replace keys in all of them.

    Args:
        baseline: A scenario or its file; None is the built-in Moscow.
        variants: Each a scenario, its file, or a dict of changes to the baseline.
        sweep: Values for parameters or interventions' settings, by key. Each combination is an arm.
        parameter_sets: The whole study is repeated for each.
        economics: Unit costs and QALY losses, or their TOML file, for `Comparison.cost_effectiveness`.
        out: A folder for the results, where each run is also kept as it finishes.
        overwrite: Replace the results in `out`.
        resume: Make only the runs that `out` lacks.
        xlsx: Also write the tables to results.xlsx in `out`, for a spreadsheet.
        from_saved: A saved run, from which every arm goes on.
        threads: For each run; by default, as many cores as help.
        workers: Runs at a time; by default, one for each core.
        scheduler: The address of a Dask cluster to run on.
    """
    with RunStore.open(out, "compare", resume=resume, overwrite=overwrite) as store:
        batch = Batch(
            store, from_saved=from_saved, threads=threads, workers=workers, scheduler=scheduler, xlsx=xlsx
        )
        sets = plan(batch.scenario, baseline, variants, sweep or {}, parameter_sets, changes)
        every_arm = [arm for arms in sets.values() for arm in arms]
        if prices := None if economics is None else Economics.load(economics):
            prices.check(every_arm)
        results = iter(batch.run(every_arm))
        comparison = Comparison({name: [next(results) for _ in arms] for name, arms in sets.items()}, prices)
        batch.publish(comparison.write)
    return comparison
