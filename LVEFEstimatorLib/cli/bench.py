"""Time each stage on a small, a usual and a long clip, a cohort and a study, beside the paper's network in PyTorch."""

import math
import tempfile
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from ..utils.errors import describe_extra_install
from .options import add_model_option


def add_arguments(parser: ArgumentParser) -> None:
    add_model_option(parser)
    parser.add_argument("--frames", type=int, default=200, help="of the usual clip (default: 200)")


def run(options: Namespace) -> int:
    from ..evaluation.benchmark import STAGE_RATIOS, BaselineTimer, run_benchmark
    from .terminal import print_lines

    baseline: BaselineTimer | None = None
    if find_spec("torch"):
        from ..training.baseline import measure_baseline_time_s as baseline
    else:
        print_lines(f"The baseline is left out, because it needs torch. {describe_extra_install('train')}")
    columns = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, durations in run_benchmark(options.model, Path(directory), max(10, options.frames), baseline):
            print_lines(f"Timed: {name}")
            columns[name] = durations
    print_stage_durations(columns, STAGE_RATIOS)
    return 0


def print_stage_durations(columns: Mapping[str, Mapping[str, float]], ratios: Mapping[str, tuple[str, str]]) -> None:
    """`columns` has each input's durations in seconds by stage, and `ratios` each ratio's numerator and denominator."""
    from .terminal import print_table

    stages = dict.fromkeys(stage for durations in columns.values() for stage in durations)
    inputs = [defaultdict(lambda: math.nan, durations) for durations in columns.values()]
    rows = [["Milliseconds", *columns]]
    rows += [[stage, *(_format_number(1000 * durations[stage]) for durations in inputs)] for stage in stages]
    rows.append(["Ratios", *[""] * len(columns)])
    for name, (numerator, denominator) in ratios.items():
        if numerator in stages and denominator in stages:
            rows.append(
                [name, *(_format_number(durations[numerator] / durations[denominator]) for durations in inputs)]
            )
    print_table(rows)


def _format_number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.{0 if value >= 100 else 1 if value >= 2 else 2}f}"
