"""Clips and stills that have no tracing, but whose view is known: a directory tree of SOURCE/VIEW/CLIP."""

from pathlib import Path
from typing import NamedTuple

from ..core.clip import Clip
from ..core.provenance import VIEW_NAMES, ViewName
from ..io.reader import read_clip
from ..utils.errors import InputError


class ViewLabeledClip(NamedTuple):
    source: str
    """The centre or the scanner. Held-out scores exclude one entire source at a time."""
    view: ViewName
    path: Path

    def load_clip(self) -> Clip:
        try:
            return read_clip(self.path)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error


def list_view_labeled_clips(root: Path) -> list[ViewLabeledClip]:
    clips = []
    for directory in sorted(root.glob("[!.]*/[!.]*")):
        if (view := next((name for name in VIEW_NAMES if name == directory.name), None)) is None:
            raise InputError(f"{directory} names no view. The views are: {', '.join(VIEW_NAMES)}.")
        clips += [ViewLabeledClip(directory.parent.name, view, path) for path in sorted(directory.glob("[!.]*"))]
    if not clips:
        raise InputError(f"{root} holds no clips in folders SOURCE/VIEW, such as our-lab/a3c.")
    return clips
