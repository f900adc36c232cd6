"""Measure the apical clip that ships with pydicom, and draw its outlines and curve."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("lvef-demo"), metavar="DIR", help="default: lvef-demo")


def run(options: Namespace) -> int:
    from ..export.extras import Extras
    from ..export.result_text import format_analysis_lines
    from ..io.reader import read_clip
    from ..io.sample import get_sample_path
    from ..pipeline.analyze import analyze
    from ..storage.repository import ResultsRepository
    from ..storage.staging import write_results
    from .terminal import print_lines

    clip = read_clip(get_sample_path())
    analysis = analyze(clip)
    result_directory = ResultsRepository(options.out).find_unused_directory("sample")
    write_results(analysis, result_directory, clip.frames, Extras(picture=True))
    print_lines(*format_analysis_lines("pydicom's sample", analysis))
    print_lines(f"The picture is {result_directory / 'overview.png'}")
    return 0
