"""The replicates of several scenarios, run through an executor and kept as they arrive."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from respvirus.config.definitions import blaming
from respvirus.executor import WORKER, open_executor
from respvirus.io import InputError
from respvirus.io.output import check_output
from respvirus.io.progress import progress
from respvirus.io.provenance import RUN_JSON
from respvirus.model import CityModel, solved_transmissibility
from respvirus.population import CACHED_FROM, populate
from respvirus.recording.replicate import Replicate
from respvirus.resources import check_memory, check_report, check_room, choose_threads, choose_workers
from respvirus.results import Results
from respvirus.scenario import Scenario
from respvirus.studies.checkpoints import SavedRun
from respvirus.studies.store import Store, Stored, digest

MOST_RUNS = 100_000

type Finished = tuple[Replicate, dict[str, float]]


class Batch:
    """How and where runs are made. With a folder, they are kept there and not in memory."""

    def __init__(
        self,
        *,
        out: str | Path | None,
        overwrite: bool,
        resume: bool,
        from_saved: str | Path | None,
        threads: int | None,
        workers: int | None,
        scheduler: str | None,
    ) -> None:
        self.out = None if out is None else Path(out)
        self._overwrite, self._resume = overwrite, resume
        self._threads, self._workers, self._scheduler = threads, workers, scheduler
        self._store = self.out and Store(self.out)
        self._found = self._store.names() if self._store else set()
        self._stale: set[str] = set()
        self.replaces = overwrite  # also once the folder holds files of this batch's own
        if self.out:
            if self._found and not (resume or overwrite or (self.out / RUN_JSON).exists()):
                raise InputError(
                    f"The folder '{out}' holds {len(self._found):,} runs of an unfinished study. "
                    "Add --resume to go on from them, or --overwrite to start again."
                )
            check_output(self.out, overwrite=overwrite or bool(resume and self._found))
        elif resume or overwrite:
            raise InputError("`resume` and `overwrite` need the folder of the results. Give `out`.")
        self.saved = None if from_saved is None else SavedRun(from_saved)

    def scenario(self, source: Scenario | str | Path | None, **changes: Any) -> Scenario:
        return self.saved.scenario(source, **changes) if self.saved else Scenario.of(source, **changes)

    def run(
        self, scenarios: Sequence[Scenario], each_day: Callable[[CityModel], None] | None = None
    ) -> list[Results]:
        """`each_day` sees each model before its first day and after every day."""
        total = sum(scenario.replicates for scenario in scenarios)
        store = self._store if total > 1 or self._resume else None
        if total > MOST_RUNS:
            raise InputError(
                f"this study has {total:,} runs, and the limit is {MOST_RUNS:,}. Give fewer replicates."
            )
        self._check(scenarios, 1 if store else total)
        for note in {s.draws.too_few(s.replicates) for s in scenarios if s.draws} - {""}:
            print(note, file=sys.stderr)  # before the long work, as well as after it
        digests = [digest(scenario, self.saved and self.saved.id) if store else "" for scenario in scenarios]
        names = [
            [f"{d}-{r + 1}" for r in range(s.replicates)] for s, d in zip(scenarios, digests, strict=True)
        ]
        done = self._reusable({name for own in names for name in own}, total)
        seconds: list[Counter[str]] = [Counter() for _ in scenarios]
        kept: list[list[Any]] = [[None] * len(own) for own in names]
        wanted = []
        for r, s in sorted((r, s) for s, own in enumerate(names) for r in range(len(own))):
            if store and names[s][r] in done:
                seconds[s].update(store.seconds(names[s][r]))
            else:
                wanted.append((r, s))
        own = [[scenario.of_replicate(r + 1) for r in range(scenario.replicates)] for scenario in scenarios]
        # Each transmissibility is found here, and not by every worker.
        solved = {each: solved_transmissibility(each) for each in dict.fromkeys(chain(*own))}
        settled = {each: each.with_transmissibility(values) for each, values in solved.items()}
        tasks = [(settled[own[s][r]], r + 1) for r, s in wanted]
        try:
            for index, (replicate, spent) in self._finish(tasks, each_day):
                r, s = wanted[index]
                seconds[s].update(spent)
                if store:
                    store.write(names[s][r], replicate, spent)
                    self.replaces = True
                else:
                    kept[s][r] = replicate
        except KeyboardInterrupt:
            if store and store.names():
                print(f"Finished runs are kept. To go on, add --out {self.out} --resume.", file=sys.stderr)
            raise
        origin = {"file": self.saved.path, "day": self.saved.day} if self.saved else None
        return [
            Results(
                scenario,
                Stored(store, names[s]) if store else kept[s],
                dict(seconds[s]),
                [solved[each] for each in own[s]],
                origin,
            )
            for s, scenario in enumerate(scenarios)
        ]

    def publish(self, write: Callable[..., None]) -> None:
        """Write the results, if there is a folder. Only then drop the runs that they replace."""
        if self._store:
            write(self.out, overwrite=self.replaces)
            self._store.remove(self._stale)

    def _check(self, scenarios: Sequence[Scenario], held: int) -> None:
        if self.out:
            check_room(self.out, scenarios)
            if len(scenarios) == 1:
                check_report(scenarios[0])
        for scenario in scenarios:
            choose_threads(scenario, self._threads)
            if self._scheduler is None:  # a cluster's workers check their own
                check_memory(scenario, held)
            if self.saved:
                self.saved.check(scenario)
                with blaming(scenario.file, "days"):
                    if scenario.days == self.saved.day:
                        raise ValueError(f"{self.saved.path.name} has run all {scenario.days}. Give more.")

    def _reusable(self, names: set[str], total: int) -> set[str]:
        self._stale = self._found - names
        if not self._resume:
            return set()
        if self._stale and not self._overwrite:
            raise InputError(
                f"The folder '{self.out}' holds {len(self._stale):,} runs that are no part of this study: "
                "its inputs, its replicates or the code have changed. Restore them, or add --overwrite to "
                "drop those runs."
            )
        done = self._found & names
        self.replaces |= bool(done)
        print(f"Resuming: {len(done):,} of {total:,} runs are done.", file=sys.stderr)
        return done

    def _finish(
        self, tasks: Sequence[tuple[Scenario, int]], each_day: Callable[[CityModel], None] | None
    ) -> Iterator[tuple[int, Finished]]:
        if not tasks:
            return
        scenarios, workers = [scenario for scenario, _ in tasks], self._workers
        if self._scheduler is None:
            workers = choose_workers(scenarios, workers, self._threads)
        with open_executor(workers, self._scheduler) as executor:
            start, first = time.perf_counter(), scenarios[0]
            if workers and workers > 1 and first.sample_size >= CACHED_FROM and not self.saved:
                populate(first.city, first.agents)  # with all cores, so that the workers only map it
            building = time.perf_counter() - start
            saved = (self.saved.path, self.saved.id) if self.saved else None
            simulate = partial(_simulate, saved, self._threads, each_day, len(tasks) == 1 == workers)
            finished = executor.map(simulate, tasks)
            for _ in progress(tasks, "Simulating", "run") if len(tasks) > 1 else tasks:
                index, (replicate, seconds) = next(finished)
                seconds["population"], building = seconds.get("population", 0.0) + building, 0.0
                yield index, (replicate, seconds)


def _simulate(
    saved: tuple[Path, str] | None,
    threads: int | None,
    each_day: Callable[[CityModel], None] | None,
    alone: bool,
    task: tuple[Scenario, int],
) -> Finished:
    scenario, replicate = task
    if saved and (worker := WORKER.get()):
        path, identity = saved
        source = worker.keep(identity, lambda: SavedRun(path))
        if source.id != identity:
            raise InputError(f"{path} is not the same file for every worker. Keep it on a shared disk.")
        model = source.model(scenario, replicate, threads)
    else:
        model = CityModel(scenario, replicate=replicate, threads=threads)
    days = range(model.day, scenario.days)
    look = each_day or (lambda model: None)
    for _ in progress(days, "Simulating", "day") if alone else days:
        look(model)
        model.step()
    look(model)
    results = model.results()
    model.close()
    return results.replicates[0], dict(results.seconds)
