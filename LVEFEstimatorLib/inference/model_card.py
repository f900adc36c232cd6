"""A model's card, NAME.json, and the network files that it lists, which are in the same directory.

msgspec validates the dataclasses on load. It is imported only then, since `--help` and the panel's start-up list the
bundled models.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..core.structures import LV_CAVITY
from ..storage.migrations.documents.model_card import CARD_FORMAT_VERSION, migrate_model_card
from ..utils.atomic_write import write_atomically
from ..utils.errors import InputError

BUNDLED_MODEL_DIRECTORY = Path(__file__).parent / "models"
CLASS_LOGITS, VIEW_LOGITS, EF_PERCENT = "class_logits", "view_logits", "ef_percent"

type NetworkRole = Literal["localizer", "segmenter", "estimator", "auxiliary"]
"""The localizer finds the orientation, the view and the ventricle on a few frames. The segmenter outlines the cavity on
every frame. The estimator gives an EF without outlines. An auxiliary network only gives further structures."""

_REQUIRED_OUTPUTS: dict[NetworkRole, dict[str, set[str]]] = {
    "localizer": {CLASS_LOGITS: {LV_CAVITY.segment_id}, VIEW_LOGITS: {"apical", "mirrored"}},
    "estimator": {EF_PERCENT: set()},
}


@dataclass(frozen=True, kw_only=True)
class NetworkCard:
    roles: tuple[NetworkRole, ...]
    file: str
    sha256: str
    input_region: Literal["sector", "roi"]
    """The crop of each frame that is the input: the whole sector, or the region around the ventricle."""
    input_size: int
    tracking: bool = False
    """Whether the input has the previous frame's cavity as a second channel."""
    outputs: Mapping[str, tuple[str, ...]]
    """The names of each output's channels. The channel of a structure is named by its segment ID."""
    structures: tuple[str, ...] = ()
    """The segment IDs of the structures that the model takes from this network."""
    parameters: int
    multiply_adds: int
    """Per frame."""
    layout: str = "light"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^/\\]+", self.file):
            raise ValueError(f"file must name a file in the card's directory, but is {self.file!r}")
        if self.input_size <= 0:
            raise ValueError(f"input_size must be positive, but is {self.input_size}")
        if self.tracking and self.roles != ("segmenter",):
            raise ValueError(f"tracking needs the role segmenter alone, but roles is {list(self.roles)}")
        if self.input_region == "roi" and {"localizer", "estimator"} & set(self.roles):
            raise ValueError(f"input_region must be sector where roles is {list(self.roles)}")
        if ("segmenter" in self.roles) != (LV_CAVITY.segment_id in self.structures):
            raise ValueError(f"structures must list {LV_CAVITY.segment_id} for the segmenter, and for no other network")
        required = [item for role in self.roles for item in _REQUIRED_OUTPUTS.get(role, {}).items()]
        for output, channels in required + [(CLASS_LOGITS, {name}) for name in self.structures]:
            if output not in self.outputs or not channels <= set(self.outputs[output]):
                raise ValueError(f"outputs must list {output} with the channels {sorted(channels)}")


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    format_version: int = CARD_FORMAT_VERSION
    name: str
    sha256: str
    """Identifies the model. It is that of one network's file, whose metadata hold the other networks' checksums."""
    networks: tuple[NetworkCard, ...]
    architecture: str
    preprocessing: str
    data: str
    licence: str
    citation: str
    command: str
    ef_margin_per_blur: float = 1.0
    """Converts the boundary uncertainty to the half width of the EF's 90% interval. Set on the validation patients."""
    blur_to_review: float = 0.23
    agreement_to_review: float = 0.955
    """A higher boundary uncertainty or a lower agreement Dice asks for review. Set on the validation patients."""
    training_ef_percent: float | None = None
    """The mean EF of an estimator's training data, which is its baseline."""
    scores: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        roles = sorted(role for network in self.networks for role in network.roles if role != "auxiliary")
        if roles not in (["localizer", "segmenter"], ["estimator", "localizer"]):
            raise ValueError(f"networks must have one localizer and one segmenter or estimator, but have {roles}")
        structures = [name for network in self.networks for name in network.structures]
        if len(set(structures)) < len(structures):
            raise ValueError(f"networks must list each structure once, but list {structures}")

    @property
    def is_estimator(self) -> bool:
        return any("estimator" in network.roles for network in self.networks)

    def get_network(self, role: NetworkRole) -> NetworkCard:
        return next(network for network in self.networks if role in network.roles)

    def list_network_sizes(self) -> dict[str, int]:
        """Return each network's parameter count and multiply-add count, by their labels in `lvef evaluate`."""
        main = self.get_network("estimator" if self.is_estimator else "segmenter")
        sizes = {}
        for network in sorted(self.networks, key=lambda network: network is not main):
            title = "Main" if network is main else "Surveying" if "localizer" in network.roles else network.file
            sizes[f"{title} network's parameters"] = network.parameters
            sizes[f"{title} network's multiply-adds a frame"] = network.multiply_adds
        return sizes

    def write_json(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")


def compute_weights_sha256(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()


def list_bundled_segmenters() -> list[str]:
    """Return the names of the bundled models that draw outlines, the default first."""
    cards = {path.stem: json.loads(path.read_bytes()) for path in BUNDLED_MODEL_DIRECTORY.glob("*.json")}
    names = (name for name in cards if any("segmenter" in network["roles"] for network in cards[name]["networks"]))
    return sorted(names, key=lambda name: (name != "default", name))


def resolve_card_path(model: str | Path) -> Path:
    """Return the card's path for a bundled model's name, or for the path of a model's card or ONNX file."""
    if bundled := next((path for path in BUNDLED_MODEL_DIRECTORY.glob("*.json") if path.stem == str(model)), None):
        return bundled
    path = Path(model)
    if not path.is_file():
        names = ", ".join(list_bundled_segmenters())
        raise InputError(f"There is no model {model}. Give {names}, or an ONNX file's path.")
    return path.with_name(re.sub(r"(\.(close-up|whole-view|estimator))?\.onnx$", ".json", path.name))


def read_model_card(model: str | Path) -> ModelCard:
    import msgspec

    path = resolve_card_path(model)
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > CARD_FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer LVEFEstimator. Update it to use this model.")
        return msgspec.convert(migrate_model_card(document, path.stem), ModelCard)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        detail = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
        raise InputError(f"The model's card, {path}, is missing or damaged{detail}. `lvef train` writes it.") from error


def read_model_files(model: str | Path, estimator: bool = False) -> tuple[ModelCard, dict[str, bytes]]:
    """Return the card, and the verified contents of each network's file by its name."""
    card, directory = read_model_card(model), resolve_card_path(model).parent
    if estimator and not card.is_estimator:
        raise InputError(f"{card.name} is no model for the visual estimate.")
    if card.is_estimator and not estimator:
        raise InputError(f"{card.name} draws no outlines: it is for the visual estimate, beside another model.")
    return card, {network.file: _read_weights(directory / network.file, network.sha256) for network in card.networks}


def _read_weights(path: Path, sha256: str) -> bytes:
    weights = path.read_bytes() if path.is_file() else b""
    if compute_weights_sha256(weights) != sha256:
        raise InputError(f"{path} is missing, or does not match the checksum on its card. Copy or install it again.")
    return weights
