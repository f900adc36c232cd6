"""From a clip to its analysis. The panel, the command line and the evaluation all call `analyze`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.choices import Orientation, PaneName
from ..core.clip import Clip
from ..core.structures import Structure
from ..io.reader import read_clip
from ..measurement.analysis import Analysis
from ..measurement.overrides import Overrides
from ..measurement.ventricle import measure
from ..utils.arrays import MaskArray
from ..utils.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from ..inference.model import Model


def analyze(
    clip: Clip | str | Path,
    model: "Model | str | Path" = "default",
    overrides: Overrides | None = None,
    orientation: Orientation | None = None,
    progress: ProgressCallback = ignore_progress,
    restarts: Mapping[int, MaskArray] | None = None,
    pane: PaneName | None = None,
    structures: Iterable[Structure] = (),
) -> Analysis:
    """Segment the cavity and any further `structures` on every frame, and measure the cavity.

    A tracking model continues from the masks in `restarts`. Of a dual or quad screen, only `pane` is measured, and its
    masks are on the grid of the whole screen.
    """
    # Imported here so that measuring and correcting, which run inside Slicer, never load ONNX Runtime.
    from ..inference.clip_segmentation import segment_clip

    clip = clip if isinstance(clip, Clip) else read_clip(clip, progress)
    clip.acquisition.validate_frame_count(len(clip.frames))
    overrides = overrides or Overrides()
    overrides.validate_values(len(clip.frames))
    # A pixel size in `overrides` affects only the measurement, never the masks.
    result = segment_clip(clip, model, orientation, progress, restarts, pane, structures)
    measurement = measure(result.cavity, result.acquisition, overrides, result.provenance, progress)
    return Analysis(
        result.segmentation, result.acquisition, overrides, result.provenance, measurement, sector=result.sector
    )
