"""Where masks came from, and the model's assessment of the image. It is saved and exported with them."""

from dataclasses import dataclass
from typing import Literal, get_args

from .choices import Orientation, PaneName
from .findings import Finding
from .records import Storable

type ViewName = Literal["a4c", "a2c", "a3c", "other"]
"""The apical four-, two- and three-chamber views, and every other image."""
VIEW_NAMES: tuple[ViewName, ...] = get_args(ViewName.__value__)
APICAL_VIEWS: dict[ViewName | None, str] = {"a4c": "four-chamber", "a2c": "two-chamber", "a3c": "three-chamber"}


@dataclass(frozen=True)
class ImageClarity:
    """Image metrics of the ventricle. These ratios do not depend on gain, and compare only loops of one scanner."""

    detail: float
    """Lower in a blurred image."""
    contrast: float
    """The contrast between the wall and the cavity, which haze lowers."""
    grain: float
    """Higher in a noisy image."""


@dataclass(frozen=True)
class Provenance(Storable):
    """The origin of a clip's masks. Every field has its default for masks that were drawn in another program."""

    model_name: str | None = None
    model_sha256: str | None = None
    orientation: Orientation | None = None
    findings: tuple[Finding, ...] = ()
    ef_margin: float | None = None
    """Half the width of the 90% interval of one beat's EF, in points."""
    two_chamber_log_odds: float | None = None
    """The log-odds that the view has two chambers, and not four."""
    pane: PaneName | None = None
    """The pane that was analysed, of a dual or quad screen."""
    shadowed_frames: tuple[int, ...] = ()
    """The frames on which part of the wall is in shadow."""
    view: ViewName | None = None
    """None in older records, and for an apical view if the model's training data did not name the views."""
    three_chamber_log_odds: float | None = None
    colour_flow: bool = False
    """Whether the sector shows colour flow, in the cavity or outside it."""
    clarity: ImageClarity | None = None
