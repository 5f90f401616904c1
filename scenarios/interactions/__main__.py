"""Learn which viruses affect which, from a run's weekly.csv or from surveillance.

To try the method on the simulator, run python -m scenarios.interactions.planted.
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from respvirus.cli import execute
from respvirus.commands import options
from respvirus.io.output import output_folder
from respvirus.io.provenance import write_run_json
from scenarios.interactions import Series, learn
from scenarios.interactions.report import add_network, begin, summary, write_tables


def main(arguments: Namespace) -> None:
    out, how = options.output_path(arguments, "interactions"), options.source_choices(arguments)
    series = Series.read(*arguments.files, regions=how.pop("region", ()), **how)
    if arguments.viruses:
        series = series.only(arguments.viruses)
    if arguments.drivers:
        series = series.with_drivers(arguments.drivers)
    settings = {key: getattr(arguments, key) for key in ("memory", "bootstrap", "seed")}
    network = learn(series, workers=arguments.workers, **settings)

    report = begin(", ".join(file.name for file in arguments.files), network)
    add_network(report, network)
    with output_folder(out, overwrite=arguments.overwrite) as staging:
        write_tables(network, staging)
        report.write(staging / "report.html")
        inputs = {key: getattr(arguments, key) for key in ("files", "region", "viruses", "drivers")} | how
        write_run_json(staging, "interactions", inputs | settings | {"notes": network.notes()})
    print(summary(network), *network.notes(), f"Report: {out / 'report.html'}", sep="\n")


if __name__ == "__main__":
    parser = ArgumentParser("python -m scenarios.interactions", None, __doc__, conflict_handler="resolve")
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="a weekly.csv, or what `data show` reads")
    options.add_source(parser)
    add("--region", action="extend", nargs="+", metavar="R", help="one, or several that do not overlap")
    add("--viruses", action="extend", nargs="+", metavar="V", help="only these (default: all)")
    add("--drivers", type=Path, metavar="FILE", help="a table of date, temperature and school")
    add("--memory", type=float, default=8, metavar="WEEKS", help="half-life of an influence (default: 8)")
    add("--bootstrap", type=options.whole_number(1), default=100, metavar="N", help="default: 100")
    add("--seed", type=options.whole_number(0), default=0, metavar="S", help="default: 0")
    add("--workers", type=options.whole_number(1), metavar="W", help="default: one for each core")
    options.add_output(parser)
    parser.set_defaults(run=main)
    sys.exit(execute(parser.parse_args()))
