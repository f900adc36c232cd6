"""Select the two-chamber clip for a biplane result."""

from LVEFScene import operations
from LVEFScene.nodes.cine import find_cine

from ..context import PanelContext


class BiplaneSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        context.ui.partnerSelector.setMRMLScene(context.workspace.scene)
        # Only a click pairs clips: the selector also moves to a neighbour by itself when its node is deleted.
        context.ui.partnerSelector.nodeActivated.connect(lambda: self._on_partner_selected())

    def refresh(self) -> None:
        """Show the clip that is actually paired, which resets a selection that was refused or cancelled."""
        context, selector = self._context, self._context.ui.partnerSelector
        primary = context.workspace.find_open_draft(context.workspace.primary_cine)
        partner = primary.cine.partner if primary and primary.cine.is_in_scene else None
        selector.setEnabled(primary is not None and not context.runner.is_busy)
        if not context.runner.is_busy and (partner is None or find_cine(selector.currentNode()) != partner):
            selector.setCurrentNode(partner.volume if partner else None)

    def _on_partner_selected(self) -> None:
        context, node = self._context, self._context.ui.partnerSelector.currentNode()
        if cine := context.workspace.primary_cine:
            context.run_operation(
                lambda workspace: operations.analysis.pair_clips(workspace, cine.images, node, context.model)
            )
