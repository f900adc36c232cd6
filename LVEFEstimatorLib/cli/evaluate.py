"""Score a model on traced clips or results against your own reference, or compare two readers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..utils.errors import InputError
from .options import add_allow_download_option, add_data_option, add_model_option, add_rules_option


def add_arguments(parser: ArgumentParser) -> None:
    add_data_option(parser, required=False)
    parser.add_argument("--split", default="validation", help="the patients to score (default: validation)")
    add_model_option(parser)
    add_rules_option(parser)
    parser.add_argument("--visual-estimate", action="store_true", help="the same as --model visual")
    add_allow_download_option(parser)
    parser.add_argument("--changes", action="store_true", help="also score under other depths, gains, compressions...")

    tables = parser.add_argument_group("tables", "instead of --data")
    tables.add_argument("--results", type=Path, metavar="CSV", help="a results.csv, or its folder")
    tables.add_argument("--reference", type=Path, metavar="CSV", help="your own EF for each ID or file")
    tables.add_argument("--id-column", metavar="HEADING", help="the reference's column that names the clip")
    tables.add_argument("--ef-column", metavar="HEADING", help="its column with the EF")

    readers = parser.add_argument_group("readers", "compare two readings of each clip in the results at --data")
    readers.add_argument("--readers", nargs=2, metavar="NAME", help='two readers, or one and "model", or one twice')
    readers.add_argument("--against", type=Path, metavar="DIR", help="take the second readings from these results")

    files = parser.add_argument_group("files")
    files.add_argument("--out", type=Path, metavar="DIR", help="write the tables and plots into this new folder")
    files.add_argument("--plots", type=Path, metavar="FILE", help="draw the first set's plots into this new PNG file")


def run(options: Namespace) -> int:
    compares_readers = bool(options.readers or options.against)
    if compares_readers and (options.results or not options.data):
        raise InputError("To compare readers, give the folder of results as --data.")
    if compares_readers and (options.changes or options.visual_estimate or options.rules or options.model != "default"):
        raise InputError(
            "Comparing readers runs no model. Leave out --model, --rules, --visual-estimate and --changes."
        )
    if bool(options.results) != bool(options.reference) or bool(options.results) == bool(options.data):
        raise InputError("Give either --data, or --results with --reference.")
    for path in filter(None, (options.plots, options.out)):
        if path.exists() and (path is options.plots or not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} exists. Choose another name.")
    from .scoring import compare_readers, run_evaluation

    (compare_readers if compares_readers else run_evaluation)(options)
    return 0
