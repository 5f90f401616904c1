"""Show what is understood of an agency's file."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from respvirus.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action", metavar="ACTION")
    show = actions.add_parser("show", help="print a file as tidy CSV")
    show.add_argument("file", type=Path, metavar="FILE")
    options.add_source(show)
    formats = actions.add_parser("formats", help="list the formats, or print one to copy")
    formats.add_argument("name", nargs="?", metavar="NAME")


def run(arguments: Namespace) -> None:
    from respvirus.config.definitions import blaming, spelled
    from respvirus.data import Source, formats
    from respvirus.io.tables import write_table

    if arguments.action == "show":
        with blaming():
            source = Source.model_validate({"file": arguments.file} | options.source_choices(arguments))
        table = source.read()
        for note in table.attrs["notes"].values():
            print(note, file=sys.stderr)
        numbers = {name: table[name].map("{:.15g}".format) for name in table.select_dtypes("number")}
        write_table(table.assign(**numbers).drop(columns="panel", errors="ignore"), sys.stdout)
    elif arguments.name:
        with blaming():
            print(
                formats.SHIPPED[spelled(arguments.name, formats.SHIPPED, "format")].read_text("utf-8"), end=""
            )
    else:
        for name in formats.SHIPPED:
            print(f"{name:15}{formats.Format.load(name).description}")
