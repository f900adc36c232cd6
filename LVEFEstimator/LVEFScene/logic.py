"""The module's functions for scripts. Each is synchronous, and raises InputError with a message for the user."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from LVEFEstimatorLib.core.choices import Orientation, PaneName
from LVEFEstimatorLib.io.sample import get_sample_path
from LVEFEstimatorLib.pipeline.worker.protocol import InferenceOptions
from LVEFEstimatorLib.pipeline.worker.steps import run_to_completion

from . import operations
from .nodes.node_utils import Node
from .workspace import get_workspace

if TYPE_CHECKING:
    from LVEFEstimatorLib.measurement.result import Measurement

    from .editing.live_draft import Edit, LiveDraft


class SceneLogic:
    """A `clip` is the volume that shows a sequence, the sequence, its browser, or a volume whose slices are frames."""

    def __init__(self) -> None:
        super().__init__()
        self.workspace = get_workspace(slicer.mrmlScene)

    def load(self, path: str | Path) -> Node:
        """Load a file, or a directory of frames, as a sequence. Return the volume that shows it."""
        return run_to_completion(operations.clips.load_clip(self.workspace, path)).volume

    def load_sample(self) -> Node:
        return self.load(get_sample_path())

    def analyze(
        self,
        clip: Node,
        model: str | Path = "default",
        orientation: Orientation | None = None,
        pane: PaneName | None = None,
    ) -> "Measurement":
        """Segment and measure the clip. Its corrections are kept."""
        steps = operations.analysis.analyze_clip(self.workspace, clip, InferenceOptions(str(model), orientation, pane))
        return run_to_completion(steps).get_synced_draft().measurement

    def visual_estimate(self, clip: Node, model: str | Path = "visual") -> dict[str, Any]:
        """Return the visual estimate as result.json stores it. VGG16 must have been downloaded."""
        steps = operations.analysis.compute_visual_estimate(self.workspace, clip, InferenceOptions(str(model)))
        return asdict(run_to_completion(steps))

    def import_masks(self, clip: Node, path: str | Path, drop_corrections: bool = False) -> "Measurement":
        steps = operations.analysis.import_masks(self.workspace, clip, path, drop_corrections)
        return run_to_completion(steps).get_synced_draft().measurement

    def result(self, clip: Node) -> "Measurement":
        """Return the measurement, including whatever has been painted or dragged since the last call."""
        return self.get_live_draft(clip).get_synced_draft().measurement

    def biplane(self, four_chamber: Node, two_chamber: Node) -> "Measurement | None":
        """Pair an analysed clip with its two-chamber clip. Its exports are biplane from then on."""
        steps = operations.analysis.pair_clips(self.workspace, four_chamber, two_chamber, "default")
        exam = self.workspace.get_exam(run_to_completion(steps).cine)
        return exam.measurement if exam and exam.is_biplane else None

    def change(self, clip: Node, edit: "Edit") -> "Measurement":
        """Apply a correction: `edit` receives the clip's Draft and returns the new one."""
        return self.get_live_draft(clip).apply_edit(edit).measurement

    def export(self, clip: Node, folder: str | Path, *, reader: str | None = None, **extras: Any) -> Path:
        """Write the result into a new directory under `folder`, and return it. `extras` are the keywords of Extras."""
        from LVEFEstimatorLib.export.extras import Extras

        steps = operations.export.export_result(self.workspace, clip, folder, Extras(**extras), reader)
        return run_to_completion(steps).directory

    def get_live_draft(self, clip: Node) -> "LiveDraft":
        return run_to_completion(operations.results.open_result(self.workspace, clip))
