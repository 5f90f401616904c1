"""How fast Starsim and epiworld step an epidemic: warm, on one core, with their own speed options on.

Run this file to print both rates. It needs the `benchmark` dependency group.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Rate:
    agent_days_per_second: float
    seconds: float
    infections: int


def starsim_rate(agents: int = 100_000, days: int = 365, *, redrawn: bool = False) -> Rate:
    """Seven endemic SIS diseases on a random network with nine contacts a person.

    The network is fixed, as ours is, unless `redrawn` every day, which is Starsim's slower default.
    """
    os.environ.setdefault("STARSIM_INSTALL_FONTS", "0")  # Or the import rebuilds matplotlib's font cache.
    import starsim as ss

    def build(agents: int, days: int) -> ss.Sim:
        diseases = [
            ss.SIS(
                name=f"virus{number}",
                beta=ss.perday(0.018),
                init_prev=0.01,
                dur_inf=ss.lognorm_ex(mean=ss.days(7), std=ss.days(2)),
                imm_boost=0,  # Immunity costs time, and its troughs let a disease die out.
            )
            for number in range(7)
        ]
        network = ss.RandomNet(n_contacts=9, dynamic=redrawn)
        return ss.Sim(
            n_agents=agents,
            diseases=diseases,
            networks=network,
            dur=ss.days(days - 1),
            dt=ss.days(1),
            verbose=0,
        ).init()

    with ss.options.context(crn=False):  # Common random numbers cost time.
        build(5_000, 30).run()  # Large enough to compile the kernels that small arrays bypass.
        sim = build(agents, days)
        seconds = _seconds_on_one_core(sim.run)
    results = [disease.results for disease in sim.diseases.values()]
    if len(sim.t.tvec) != days or not all(result.n_infected[-1] for result in results):
        raise RuntimeError("Starsim's diseases did not circulate for the whole run")
    return Rate(agents * days / seconds, seconds, int(sum(result.new_infections.sum() for result in results)))


def epiworld_rate(
    agents: int = 100_000, days: int = 365, *, transmission: float = 0.05, rewiring: float = 1.0
) -> Rate:
    """One SEIR epidemic on a network with ten contacts a person, random unless `rewiring` is below 1.

    epiworld visits only the infected and their contacts, so its rate rises as the epidemic shrinks. This one
    infects nearly everyone once, which is as many infections a person as Moscow has in a year.
    """
    from epiworldpy.epimodels import ModelSEIR

    model = ModelSEIR(
        name="virus", prevalence=0.001, transmission_rate=transmission, incubation_days=3, recovery_rate=1 / 7
    )
    model.agents_smallworld(n=agents, k=10, d=False, p=rewiring)
    model.verbose_off()
    # A run is short enough to repeat, and the first warms up.
    seconds = min(_seconds_on_one_core(lambda: model.run(days, seed=1)) for _ in range(4))
    never_infected = model.get_db().get_today_total()["counts"][0]
    return Rate(agents * days / seconds, seconds, int(agents - never_infected))


def _seconds_on_one_core(work: Callable[[], object]) -> float:
    # Once glibc has freed a large block it stops handing smaller ones back to the system, which can
    # otherwise take half of Starsim's time.
    np.empty(30_000_000, np.uint8)
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with threadpool_limits(1):
            start = time.perf_counter()
            work()
            return time.perf_counter() - start
    finally:
        numba.set_num_threads(threads)


if __name__ == "__main__":
    for name, rate in (("Starsim", starsim_rate()), ("epiworld", epiworld_rate())):
        print(
            f"{name}: {rate.agent_days_per_second / 1e6:.1f} million agent-days a second "
            f"({rate.seconds:.2f} s, {rate.infections:,} infections)"
        )
