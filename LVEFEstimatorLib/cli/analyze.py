"""Measure clips, and write each one's results to a folder of its own."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from ..core.choices import ORIENTATIONS, PANE_NAMES, VOLUME_METHODS
from ..utils.errors import InputError
from . import options as shared


def add_arguments(parser: ArgumentParser) -> None:
    help_text = "a clip, a folder, a zip file, a DICOMDIR or a CSV list"
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=help_text)
    help_text = "the results directory (default: lvef-results)"
    parser.add_argument("--out", type=Path, default=Path("lvef-results"), metavar="DIR", help=help_text)
    shared.add_model_option(parser)

    group = parser.add_argument_group("outlines")
    group.add_argument("--orientation", choices=ORIENTATIONS, help="how the clip is displayed (default: found)")
    group.add_argument("--pane", choices=PANE_NAMES, help="of a dual or quad screen, measure only this one")
    group.add_argument("--masks", type=Path, metavar="FILE", help="measure these masks (cavity = 1) instead")

    group = parser.add_argument_group("measuring")
    group.add_argument("--ed", type=int, metavar="N", help="the end-diastolic frame, from 0, instead of finding beats")
    group.add_argument("--es", type=int, metavar="N", help="the end-systolic frame")
    group.add_argument("--method", choices=VOLUME_METHODS, help=f"the volume formula (default: {VOLUME_METHODS[0]})")
    shared.add_rules_option(group)
    group.add_argument("--pixel-size", type=float, nargs=2, metavar=("X", "Y"), help="in millimetres")
    group.add_argument("--frame-rate", type=float, metavar="HZ", help="in frames a second")
    group.add_argument("--measure-anyway", action="store_true", help="give an EF though the model doubts the view")
    group.add_argument("--overrides", type=Path, metavar="FILE", help="with --masks: use this result.json's overrides")

    group = parser.add_argument_group("biplane", "INPUT is then the four-chamber clip")
    group.add_argument("--a2c", type=Path, metavar="FILE", help="the two-chamber clip of the same patient")
    group.add_argument("--a2c-masks", type=Path, metavar="FILE", help="measure these masks for it")
    group.add_argument("--a2c-pane", choices=PANE_NAMES, help="its pane, on a dual or quad screen")
    group.add_argument("--a2c-ed", type=int, metavar="N", help="its end-diastolic frame")
    group.add_argument("--a2c-es", type=int, metavar="N", help="its end-systolic frame")
    group.add_argument("--a2c-pixel-size", type=float, nargs=2, metavar=("X", "Y"), help="in millimetres")

    group = parser.add_argument_group("second opinion")
    group.add_argument("--visual-estimate", action="store_true", help="also estimate the EF with no tracing")
    group.add_argument("--visual-model", metavar="PATH", help="the same, with a model of your own")
    shared.add_allow_download_option(group)

    group = parser.add_argument_group("studies", "DICOM files are grouped by study, and listed in studies.csv")
    group.add_argument("--study-folders", action="store_true", help="group other clips too: each folder is one study")
    group.add_argument("--identify", action="store_true", help="list each study's patient ID and date")

    group = parser.add_argument_group("cohorts", "the same command again skips what is finished")
    group.add_argument("--workers", type=int, metavar="N", help="clips at a time (default: one for each core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://head:8786")
    shared.add_reader_option(group)

    group = parser.add_argument_group("files")
    shared.add_extra_file_options(group)
    group.add_argument(
        "--overwrite", action="store_true", help="replace outdated results instead of numbering new ones"
    )


def run(options: Namespace) -> int:
    """Return 1 if any input ended in `error`, and otherwise 0."""
    from ..pipeline.process_pool import WorkerPool, count_available_cores

    if options.workers is not None and options.workers < 1:
        raise InputError("--workers must be 1 or more.")
    with closing(WorkerPool(options.workers or count_available_cores())) as pool:
        if not options.scheduler and (len(options.inputs) > 1 or options.inputs[0].is_dir()):
            pool.prestart_workers()
        from .batch import run_requests
        from .requests import make_requests

        return 1 if run_requests(make_requests(options), options, pool)["error"] else 0
