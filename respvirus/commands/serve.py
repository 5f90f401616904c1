"""Watch a small town in the browser."""

from argparse import ArgumentParser, Namespace

from respvirus.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scenario", nargs="?", metavar="SCENARIO", help="a TOML file (default: the built-in Moscow)"
    )
    parser.add_argument(
        "--size", type=options.whole_number(1), metavar="N", help="the town's people (default: 2,000)"
    )
    parser.add_argument(
        "--port", type=options.whole_number(0), default=8765, metavar="P", help="default: 8765; 0 for any"
    )


def run(arguments: Namespace) -> None:
    from respvirus.compute.extras import require_extra
    from respvirus.page.server import serve

    require_extra("serve", "the page")
    serve(arguments.scenario, arguments.size, arguments.port)
