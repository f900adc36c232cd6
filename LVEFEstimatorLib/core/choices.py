"""The options that users choose from. Imports nothing heavy, so that `--help` and the panel can list them."""

from collections.abc import Mapping
from typing import Literal, get_args

type PairRole = Literal["a4c", "a2c"]
"""A view of a biplane pair: the four-chamber or the two-chamber one."""
PAIR_ROLES: tuple[PairRole, ...] = get_args(PairRole.__value__)
type ViewRole = Literal["single"] | PairRole
"""A clip's role in an exam. A clip that is measured alone is "single", whichever view it shows."""

type PaneName = Literal["left", "right", "top", "bottom", "top-left", "top-right", "bottom-left", "bottom-right"]
"""A pane's position on a dual or quad screen."""
PANE_NAMES: tuple[PaneName, ...] = get_args(PaneName.__value__)

type VolumeMethod = Literal["area-length", "simpson"]
VOLUME_METHODS: tuple[VolumeMethod, ...] = ("area-length", "simpson")

type RuleSet = Literal["ours", "paper"]
"""The rules by which landmarks and beats are found."""
RULE_SETS: tuple[RuleSet, ...] = ("ours", "paper")

type Orientation = Literal["upright", "mirrored", "apex-down", "apex-down-mirrored"]
ORIENTATIONS: dict[Orientation, str] = {
    "upright": "apex up, ventricle on the right",
    "mirrored": "apex up, ventricle on the left",
    "apex-down": "apex down, ventricle on the right",
    "apex-down-mirrored": "apex down, ventricle on the left",
}


def get_primary[Value](views: Mapping[ViewRole, Value]) -> Value:
    """Return the value for an exam's only clip, or for the four-chamber clip of a pair."""
    return views["single" if "single" in views else "a4c"]


def assign_roles[Value](primary: Value, two_chamber: Value | None = None) -> dict[ViewRole, Value]:
    """Key the values for an exam's one or two clips by their roles."""
    return {"single": primary} if two_chamber is None else {"a4c": primary, "a2c": two_chamber}
