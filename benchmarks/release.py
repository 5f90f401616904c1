"""Moscow's year beside another commit's, in turns: are the seeded results the same, and what is the time?

git worktree add ../release 4036c0d && uv sync --project ../release
uv run benchmarks/release.py ../release/.venv/bin/python
"""

import argparse
import json
import statistics
import subprocess
import sys

YEAR = """
import hashlib, json, sys, time
import respvirus as rv

keys, threads = json.loads(sys.argv[1]), int(sys.argv[2])
rv.CityModel(**keys, threads=threads).step()  # fills the caches
for _ in sys.stdin:
    start, cpu = time.perf_counter(), time.process_time()
    model = rv.CityModel(**keys, threads=threads)
    model.run_model()
    results = model.results()
    used = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
    model.close()
    tables = results.daily(), results.by_setting(), results.reproduction(), results.absences()
    digest = hashlib.sha256("".join(table.to_csv() for table in tables).encode()).hexdigest()[:12]
    print(json.dumps(used | {"digest": digest, "infections": int(tables[0]["infections"].sum())}), flush=True)
"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="an interpreter in which the other commit is installed")
    parser.add_argument("--theirs", default="{}", help="keys of its scenario, as JSON")
    parser.add_argument("--ours", default='{"parameters": "abm-ari"}', help="keys of ours")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--turns", type=int, default=5)
    given = parser.parse_args()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    years = {}
    sides = {"theirs": (given.python, given.theirs), "ours": (sys.executable, given.ours)}
    for turn in range(given.turns + 1):  # the first is not counted
        for name, (python, keys) in sides.items():
            if not turn:
                years[name] = subprocess.Popen([python, "-P", "-c", YEAR, keys, given.threads], **pipes), []
            process, runs = years[name]
            print(file=process.stdin)
            runs.append(json.loads(process.stdout.readline()))
    for name, (process, (_, *runs)) in years.items():
        process.communicate()
        seconds, cpu = (statistics.median(run[key] for run in runs) for key in ("seconds", "cpu"))
        infections, digests = runs[0]["infections"], {run["digest"] for run in runs}
        print(f"{name}: {seconds:.2f} s, {cpu:.2f} s of CPU, {infections:,} infections, results {digests}")
