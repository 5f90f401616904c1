"""Write a commented city, scenario and list of observations to begin from."""

from argparse import ArgumentParser, Namespace
from importlib import resources
from pathlib import Path

from respvirus.io import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: here")


def run(arguments: Namespace) -> None:
    folder = arguments.folder
    examples = {folder / file.name: file for file in (resources.files("respvirus") / "example").iterdir()}
    for path in examples:
        if path.exists(follow_symlinks=False):
            raise InputError(f"{path} exists, and nothing was written. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, example in examples.items():
        path.write_bytes(example.read_bytes())
    print(
        f"Wrote {', '.join(sorted(map(str, examples)))}. Edit them, then:\n"
        f"  respvirus city {folder / 'city.toml'}\n  respvirus run {folder / 'scenario.toml'}"
    )
