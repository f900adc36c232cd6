"""Measure masks that were changed in another program, and write a folder's tables and report anew."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..utils.errors import InputError
from .options import add_reader_option

if TYPE_CHECKING:
    from ..storage.repository import ResultsRepository
    from ..storage.snapshot import ResultsSnapshot


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the folder of results")
    add_reader_option(parser)
    help_text = "also write the corrected and accepted frames into the new folder OUT, as a data set for nnU-Net"
    parser.add_argument("--nnunet", type=Path, metavar="OUT", help=help_text)


def run(options: Namespace) -> int:
    from ..pipeline.publication import publish_results
    from ..storage.repository import ResultsRepository

    repository = ResultsRepository(options.directory)
    if not repository.list_results():
        raise InputError(f"{repository.path} holds no results. Give the --out folder of lvef analyze.")
    repository.reconcile_results()
    print_sync_conflicts(publish_results(repository, options.reader))
    print_output_location(repository)
    if options.nnunet:
        from ..datasets.nnunet_dataset import write_nnunet
        from .terminal import open_progress_bar, print_lines

        with open_progress_bar() as progress:
            messages = write_nnunet(repository.path, options.nnunet, options.reader, progress)
        print_lines(*messages)
    return 1 if repository.errors else 0


def print_sync_conflicts(snapshot: "ResultsSnapshot") -> None:
    from ..storage.current_results import CONFLICT_REMARK
    from .terminal import print_lines

    conflicted_rows = (row for row in snapshot.rows if row.remark == CONFLICT_REMARK)
    print_lines(*(f"{row.result.directory.name}: {row.remark}" for row in conflicted_rows))


def print_output_location(repository: "ResultsRepository") -> None:
    from ..reporting.html.page import is_unrecognized_report
    from ..storage.layout import REPORT_FILENAME, SUMMARY_FILENAME
    from .terminal import print_lines

    table_path, report_path = repository.path / SUMMARY_FILENAME, repository.path / REPORT_FILENAME
    print_lines(*repository.errors)
    if is_unrecognized_report(report_path):
        print_lines(f"See {table_path}. There is no report, because {report_path} is another program's.")
    else:
        print_lines(f"See {table_path} and {report_path}")
