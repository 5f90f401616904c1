"""List or clear the cached populations and forecast ensembles."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "clear"], default="list")


def run(arguments: Namespace) -> None:
    from respvirus.compute import cache

    entries = cache.clear() if arguments.action == "clear" else cache.entries()
    for entry in entries:
        print(f"{entry.size / 1e6:9,.0f} MB  {entry.path.name}  {entry.description}")
    total = f"{sum(entry.size for entry in entries) / 1e6:,.0f} MB"
    print(f"Removed {total} from" if arguments.action == "clear" else f"{total} in", cache.folder())
