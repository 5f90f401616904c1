"""The replicates of several scenarios, run through an executor and kept as they arrive."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from respvirus.config.definitions import blaming
from respvirus.executor import WORKER, open_executor
from respvirus.io import InputError
from respvirus.io.progress import progress
from respvirus.model import CityModel, solved_transmissibility
from respvirus.population import CACHED_FROM, populate
from respvirus.recording.line_list.files import streaming
from respvirus.recording.replicate import Replicate
from respvirus.resources import check_memory, check_report, check_room, choose_threads, choose_workers
from respvirus.results import Results
from respvirus.scenario import Scenario
from respvirus.studies.checkpoints import SavedRun
from respvirus.studies.run_files import RunStore
from respvirus.studies.store import digest

MOST_RUNS = 100_000
FEWEST_FOR_A_CLUSTER = 100  # draws; fewer tasks might leave some of its workers idle

_log = logging.getLogger(__name__)

type Finished = tuple[Replicate, dict[str, float]]


class Batch:
    """How and where runs are made. With a store, they are kept there and not in memory.

    `output` is then the claimed folder. What is written to its `staging` is published with the results.
    """

    def __init__(
        self,
        store: RunStore | None,
        *,
        from_saved: str | Path | None,
        threads: int | None,
        workers: int | None,
        scheduler: str | None,
        xlsx: bool = False,
    ) -> None:
        if xlsx and not store:
            raise InputError("`xlsx` needs the folder of the results. Give `out`.")
        self._xlsx = xlsx
        self._store, self.output = store, store.output if store else None
        self._threads, self._workers, self._scheduler = threads, workers, scheduler
        self._names: set[str] = set()  # of this batch's runs in the store
        self.saved = None if from_saved is None else SavedRun(from_saved)

    def scenario(self, source: Scenario | str | Path | None, **changes: Any) -> Scenario:
        """As `Scenario.of`, except that None means the saved run's scenario if there is one."""
        return self.saved.scenario(source, **changes) if self.saved else Scenario.of(source, **changes)

    def run(
        self,
        scenarios: Sequence[Scenario],
        each_day: Callable[[CityModel], None] | None = None,
        *,
        line_list: Path | None = None,
    ) -> list[Results]:
        """The results of each scenario, with all its replicates.

        Args:
            scenarios: What to run.
            each_day: Sees each model before its first day and after every day.
            line_list: A folder into which each replicate of a single scenario streams its line list.
        """
        total = sum(scenario.replicates for scenario in scenarios)
        store = self._store if self._store and (total > 1 or self._store.resume) else None
        if total > MOST_RUNS:
            raise InputError(
                f"this study has {total:,} runs, and the limit is {MOST_RUNS:,}. Give fewer replicates."
            )
        self._check(scenarios, 1 if store else total)
        notes = {
            own for s in scenarios if s.draws for own in (s.draws.too_few(s.replicates), s.draws.caution)
        }
        for note in sorted(notes - {""}):
            _log.warning(note)  # before the long work, as well as after it
        digests = [digest(scenario, self.saved and self.saved.id) if store else "" for scenario in scenarios]
        names = [
            [f"{d}-{r + 1}" for r in range(s.replicates)] for s, d in zip(scenarios, digests, strict=True)
        ]
        self._names = {name for own in names for name in own}
        done = store.recall(self._names) if store else {}
        seconds: list[Counter[str]] = [Counter() for _ in scenarios]
        kept: list[list[Any]] = [[None] * len(own) for own in names]
        wanted = []
        for r, s in sorted((r, s) for s, own in enumerate(names) for r in range(len(own))):
            if names[s][r] in done:
                seconds[s].update(done[names[s][r]])
            else:
                wanted.append((r, s))
        own = [[scenario.of_replicate(r + 1) for r in range(scenario.replicates)] for scenario in scenarios]
        # Each transmissibility is found here, and not by every worker.
        solved = {each: solved_transmissibility(each) for each in dict.fromkeys(chain(*own))}
        settled = {each: each.with_transmissibility(values) for each, values in solved.items()}
        tasks = [(settled[own[s][r]], r + 1) for r, s in wanted]
        by_draw = any(scenario.draws and scenario.settles for scenario in scenarios)
        for index, (replicate, spent) in self._finish(tasks, each_day, line_list, by_draw=by_draw):
            r, s = wanted[index]
            seconds[s].update(spent)
            if store:
                store.add(names[s][r], replicate, spent)
            else:
                kept[s][r] = replicate
        origin = {"file": self.saved.path, "day": self.saved.day} if self.saved else None
        return [
            Results(
                scenario,
                store.replicates(names[s]) if store else kept[s],
                dict(seconds[s]),
                [solved[each] for each in own[s]],
                origin,
            )
            for s, scenario in enumerate(scenarios)
        ]

    def publish(self, write: Callable[..., None]) -> None:
        """Write the results, if there is a folder. Only then drop the runs that they replace."""
        if self._store:
            write(self._store.output.path, xlsx=self._xlsx)
            self._store.keep_only(self._names)

    def _check(self, scenarios: Sequence[Scenario], held: int) -> None:
        if self.output:
            check_room(self.output.path, scenarios)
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

    def _finish(
        self,
        tasks: Sequence[tuple[Scenario, int]],
        each_day: Callable[[CityModel], None] | None,
        line_list: Path | None,
        *,
        by_draw: bool,
    ) -> Iterator[tuple[int, Finished]]:
        if not tasks:
            return
        scenarios, workers = [scenario for scenario, _ in tasks], self._workers
        if self._scheduler is None:
            workers = choose_workers(scenarios, workers, self._threads)
        with open_executor(workers, self._scheduler) as executor:
            start, first = time.perf_counter(), scenarios[0]
            if workers and workers > 1 and first.sample_size >= CACHED_FROM and not self.saved:
                # With all cores, so that the workers only map it.
                populate(first.city, first.agents, births=first.parameters.value("ageing"))
            building = time.perf_counter() - start
            saved = (self.saved.path, self.saved.id) if self.saved else None
            simulate = partial(
                _simulate, saved, self._threads, each_day, line_list, len(tasks) == 1 == workers
            )
            # The arms of one draw share a warm-up, which takes longer than a run, so one worker runs them.
            draws = [list(own) for _, own in groupby(range(len(tasks)), lambda index: tasks[index][1])]
            is_enough = len(draws) >= (workers or FEWEST_FOR_A_CLUSTER)
            groups = draws if by_draw and is_enough else [[index] for index in range(len(tasks))]
            done = executor.map(partial(_in_turn, simulate), [[tasks[i] for i in own] for own in groups])
            finished = (pair for number, own in done for pair in zip(groups[number], own, strict=True))
            for _ in progress(tasks, "Simulating", "run") if len(tasks) > 1 else tasks:
                index, (replicate, seconds) = next(finished)
                seconds["population"], building = seconds.get("population", 0.0) + building, 0.0
                yield index, (replicate, seconds)


def _in_turn[T](simulate: Callable[[T], Finished], tasks: Sequence[T]) -> list[Finished]:
    return list(map(simulate, tasks))


def _simulate(
    saved: tuple[Path, str] | None,
    threads: int | None,
    each_day: Callable[[CityModel], None] | None,
    line_list: Path | None,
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
        model = CityModel(scenario, replicate=replicate, threads=threads, line_list=False)
    days = range(model.day, scenario.days)
    look = each_day or (lambda model: None)
    with streaming(model, line_list) if line_list else nullcontext(lambda: None) as record_day:
        for _ in progress(days, "Simulating", "day") if alone else days:
            look(model)
            model.step()
            record_day()
    look(model)
    results = model.results()
    model.close()
    return results.replicates[0], dict(results.seconds)
