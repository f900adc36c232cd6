"""A loaded model: its card, and its networks by role and by structure."""

from collections.abc import Iterable
from pathlib import Path

from ..core.structures import Structure
from ..utils.errors import InputError
from ..utils.threads import map_in_threads
from .model_card import ModelCard, read_model_files
from .network import Network
from .predictor import Predictor
from .runtime import OnnxPredictor


class Model:
    """The networks that a card lists. Load it once for many clips."""

    def __init__(self, model: str | Path | ModelCard = "default", predictors: Iterable[Predictor] = ()) -> None:
        """`model` is a bundled model's name, a path, or a card with one of `predictors` for each of its networks."""
        if not isinstance(model, ModelCard):
            model, weights = read_model_files(model)
            predictors = map_in_threads(OnnxPredictor, [weights[network.file] for network in model.networks])
        self.card = model
        self.networks = [Network(*pair) for pair in zip(model.networks, predictors, strict=True)]
        by_role = {role: network for network in self.networks for role in network.card.roles}
        self.localizer, self.segmenter = by_role["localizer"], by_role["segmenter"]

    def group_by_network(self, structures: Iterable[Structure]) -> dict[Network, list[Structure]]:
        """Return the networks that give `structures`, each with its share of them."""
        by_segment_id = {name: network for network in self.networks for name in network.card.structures}
        groups: dict[Network, list[Structure]] = {}
        for structure in structures:
            if structure.segment_id not in by_segment_id:
                raise InputError(
                    f"The model {self.card.name} does not outline {structure.segment_id}, only "
                    f"{', '.join(by_segment_id)}. Choose another model."
                )
            groups.setdefault(by_segment_id[structure.segment_id], []).append(structure)
        return groups
