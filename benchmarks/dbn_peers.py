"""The transition network, learned by us, pgmpy and pyAgrum on one core.

    python benchmarks/dbn_peers.py alarm:10000 water:10000 --seed 1 --cross 8 --learners tables pyagrum

Every learner is timed from its own loaded copy of the data to the graph. Each is run again while it has used
under two seconds, up to 15 times, and the median counts. BIC is that of tables, less the true graph's.
"""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from dbn_samples import Arcs, Sample, show, transition_arcs, transition_seconds
from threadpoolctl import threadpool_limits

from dbn_learning import DBNLearner


def ours(sample: Sample, **options: Any) -> tuple[Arcs, float]:
    learner = DBNLearner(threads=1, **options).fit(sample.data)
    return transition_arcs(learner), transition_seconds(learner)


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def pairs(sample: Sample) -> tuple[pd.DataFrame, list[str]]:
    """The transitions, with a column `c7` for column 7, and the names of the lagged columns."""
    frame = pd.DataFrame(sample.pairs).add_prefix("c")
    return frame, list(frame.columns[len(sample.names) :])


def named(sample: Sample, arcs: Iterable[tuple[str, str]]) -> Arcs:
    places = [[divmod(int(column[1:]), len(sample.names)) for column in arc] for arc in arcs]
    return {(sample.names[parent], lag, sample.names[child]) for (lag, parent), (_, child) in places}


def pgmpy(sample: Sample) -> tuple[Arcs, float]:
    with warnings.catch_warnings(action="ignore"):
        from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

        frame, past = pairs(sample)
        known = ExpertKnowledge(forbidden_edges=[(a, b) for a in frame for b in past if a != b])
        search = HillClimbSearch("bic-d", expert_knowledge=known, return_type="dag", show_progress=False)
        _, seconds = timed(partial(search.fit, frame.astype("category")))
    return named(sample, search.causal_graph_.edges()), seconds


def pyagrum(sample: Sample) -> tuple[Arcs, float]:
    import pyagrum as gum

    gum.setNumberOfThreads(1)
    frame, past = pairs(sample)
    learner = gum.BNLearner(frame)
    learner.setNumberOfThreads(1)
    learner.useGreedyHillClimbing().useScoreBIC().useNoPrior()
    for name in past:
        learner.addNoParentNode(name)
    dag, seconds = timed(learner.learnDAG)
    return named(sample, [tuple(map(learner.nameFromId, arc)) for arc in dag.arcs()]), seconds


def pyagrum_ktbn(sample: Sample) -> tuple[Arcs, float]:
    """Its learner for time series, which takes a file for each sequence. The time covers both networks."""
    import pyagrum as gum
    from pyagrum import ktbn

    gum.setNumberOfThreads(1)
    names = [f"c{v}" for v in range(len(sample.names))]
    schema = gum.BayesNet()
    for name, size in zip(names, sample.codes.max((0, 1)).tolist(), strict=True):
        schema.add(name, max(2, size + 1))
    with tempfile.TemporaryDirectory() as folder:
        for number, rows in enumerate(sample.codes.tolist(), 1):
            Path(folder, f"s{number}.csv").write_text(
                "".join(",".join(map(str, r)) + "\n" for r in [names, *rows])
            )
        learner = ktbn.KTBNLearner(folder, "s", len(sample.codes), 2, schema)
    learner.useScoreBIC().useGreedyHillClimbing().useSmoothingPrior(1e-6)
    model, seconds = timed(learner.learnKTBN)
    arcs = {
        (sample.names[int(parent[1:])], 1 - t, sample.names[v])
        for v, child in enumerate(names)
        for parent, t in model.parents(child, 1)
    }
    return arcs, seconds


LEARNERS: dict[str, Callable[[Sample], tuple[Arcs, float]]] = {
    "tables": partial(ours, nodes="table"),
    "paper": partial(ours, method="paper"),
    "pyagrum": pyagrum,
    "pyagrum-ktbn": pyagrum_ktbn,
    "pgmpy": pgmpy,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "data", nargs="*", default=["alarm:10000", "alarm:100000", "hepar2:10000", "water:10000"]
    )
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cross", type=int, default=0)
    arguments = parser.parse_args()
    warm_up = Sample("water:100")
    for learner in arguments.learners:
        LEARNERS[learner](warm_up)
    for name in arguments.data:
        sample, rows = Sample(name, seed=arguments.seed, cross=arguments.cross), []
        for learner in arguments.learners:
            times: list[float] = []
            start = time.perf_counter()
            while len(times) < 15 and time.perf_counter() - start < 2:
                with threadpool_limits(1):
                    arcs, seconds = LEARNERS[learner](sample)
                times.append(seconds)
            row = {
                "seconds": statistics.median(times),
                "SHD": sample.shd(arcs),
                "BIC": round(sample.bic(arcs)),
            }
            rows.append({"data": name, "learner": learner} | row)
        show(rows)


if __name__ == "__main__":
    main()
