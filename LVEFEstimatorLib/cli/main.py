"""The `lvef` command. Subcommands import their heavy parts only when they run."""

import argparse
import io
import sys
from collections.abc import Sequence

from ..utils.errors import InputError, translate_path_encoding_errors
from ..utils.process_setup import set_up_process
from ..utils.version import __version__
from . import analyze, bench, demo, evaluate, results, train

_INTERRUPTED_EXIT_CODE = 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lvef", description="The ejection fraction from an apical echocardiogram. For research; not a medical device."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (analyze, results, demo, evaluate, train, bench):
        name = module.__name__.rpartition(".")[2]
        subparser = subcommands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    if arguments is None and options.run is analyze.run:
        set_up_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name may have characters that the terminal's code page lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with translate_path_encoding_errors():
            return int(options.run(options))
    except InputError as error:
        print(f"lvef: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED_EXIT_CODE
