"""Results and progress in a terminal. Imports nothing heavy."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

from ..utils.errors import InputError
from ..utils.model_hub import VGG16_DOWNLOAD_PROMPT, VGG16_REPOSITORY, download_weights, find_cached_weights
from ..utils.progress import ProgressCallback
from ..utils.text_table import format_table_lines


@contextmanager
def open_progress_bar() -> Iterator[ProgressCallback]:
    with tqdm(unit="frame", leave=False, disable=None) as bar:

        def report_progress(stage: str, completed_count: int, total_count: int) -> None:
            if bar.disable:
                return
            if stage != bar.desc:
                bar.set_description_str(stage, refresh=False)
                bar.reset(total_count)
            bar.update(completed_count - bar.n)

        yield report_progress


def print_lines(*lines: str) -> None:
    """Print with control characters replaced, since file names may hold them. A closed pipe raises nothing."""
    try:
        for line in lines:
            tqdm.write("".join(character if character >= " " else "?" for character in line))
        sys.stdout.flush()
    except OSError:  # On Windows, a closed pipe is an invalid argument, not a BrokenPipeError.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print_lines(*format_table_lines(rows))


def ensure_vgg16(is_allowed: bool) -> None:
    if find_cached_weights(VGG16_REPOSITORY):
        return
    try:
        is_allowed = is_allowed or input(f"{VGG16_DOWNLOAD_PROMPT} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print_lines("")
    if not is_allowed:
        raise InputError("VGG16's weights were not downloaded. Answer yes, or add --allow-download.")
    download_weights(VGG16_REPOSITORY)
