"""What a line list adds to Moscow's year: time, CPU time and peak memory, each run in a fresh process.

    uv run python benchmarks/line_list.py [--agents N] [--repeats R] [--replicates R] [--command]

It times `rv.run` alone, which is the strictest comparison: imports and the report would add to both sides.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from timing import COMMAND, measure

SCRIPT = """
import time, respvirus as rv
run = rv.run
start, cpu = time.perf_counter(), time.process_time()
run(**{keys!r})
print(time.perf_counter() - start, time.process_time() - cpu)
"""


def from_python(**keys: object) -> tuple[float, float, float]:
    """Seconds, CPU seconds and GB."""
    used = measure("-c", SCRIPT.format(keys=keys))
    seconds, cpu = map(float, used.output.split())
    return seconds, cpu, used.memory


def from_the_command(line_list: bool = False, **keys: object) -> tuple[float, float, float]:
    """The same for `respvirus run`, with its imports and report."""
    options = [f"--{key}={value}" for key, value in keys.items() if value] + ["--line-list"] * line_list
    with tempfile.TemporaryDirectory() as out:
        used = measure("-c", COMMAND, "run", "--out", out, *options)
        if line_list:
            print({file.name: f"{file.stat().st_size / 1e6:.0f} MB" for file in Path(out).glob("*.parquet")})
    return used.seconds, used.cpu, used.memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agents", type=int, help="default: all of Moscow")
    parser.add_argument("--repeats", type=int, default=3, help="the figures are medians (default: 3)")
    parser.add_argument("--replicates", type=int, default=1, help="in each run, on one worker")
    parser.add_argument("--command", action="store_true", help="time the whole command instead")
    options = parser.parse_args()
    run = from_the_command if options.command else from_python
    for parameters in "abm-ari", "default":
        keys = {"parameters": parameters, "agents": options.agents, "workers": 1}
        run(**keys, days=1, line_list=True)  # fills the caches
        keys["replicates"] = options.replicates
        pairs = [[run(**keys, line_list=own) for own in (False, True)] for _ in range(options.repeats)]
        plain, listed = (
            [median(own) for own in zip(*side, strict=True)] for side in zip(*pairs, strict=True)
        )
        print(
            f"{parameters}: {plain[0]:.1f} s to {listed[0]:.1f} s ({listed[0] / plain[0]:.2f} ×); "
            f"CPU {plain[1]:.1f} s to {listed[1]:.1f} s ({listed[1] / plain[1]:.2f} ×); "
            f"{plain[2]:.2f} GB to {listed[2]:.2f} GB ({listed[2] - plain[2]:+.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
