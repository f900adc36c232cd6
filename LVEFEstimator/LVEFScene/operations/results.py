"""Open the results that the scene stores, and keep them synchronized with the user's edits."""

from dataclasses import replace
from typing import Any

from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.findings import Finding
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.io.dicom.source_header import with_patient
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.study.exam import Exam
from LVEFEstimatorLib.study.pairing import check_pair_headers

from ..dicom_database import find_instance_files
from ..editing.live_draft import LiveDraft, measure_draft_in_steps
from ..nodes.cine import Cine
from ..nodes.node_utils import Node
from ..workspace import Workspace
from .clips import get_or_create_cine


def open_result(workspace: Workspace, node: Node) -> Steps[LiveDraft]:
    """Return the clip's result, with the scene's edits merged into it."""
    live_draft = workspace.get_or_create_live_draft((yield from get_or_create_cine(workspace, node)))
    yield from live_draft.sync_from_scene()
    return live_draft


def open_exam(workspace: Workspace, node: Node) -> Steps[LiveDraft]:
    """Open the clip and its two-chamber clip, if it has one. A pair without a verdict is checked."""
    primary = yield from open_result(workspace, node)
    if partner_cine := primary.cine.partner:
        partner = yield from open_result(workspace, partner_cine.images)
        if primary.cine.verdict is None and primary.draft and partner.draft:
            primary.cine.set_partner(partner_cine, check_pair(primary, partner))
    return primary


def show_result(workspace: Workspace, node: Node) -> Steps[Cine]:
    cine = (yield from open_exam(workspace, node)).cine
    workspace.show_cine(cine)
    return cine


def sync_scene_edits(workspace: Workspace) -> Steps[None]:
    for live_draft in workspace.live_drafts:
        if live_draft.draft and live_draft.cine.is_in_scene:
            yield from live_draft.sync_from_scene()


def update_overrides(live_draft: LiveDraft, **changes: Any) -> Steps[None]:
    """Change fields of the overrides. This takes steps, because a new pixel size has every frame measured again."""

    def edit_draft(draft: Draft) -> Draft:
        return draft.with_overrides(replace(draft.overrides, **changes))

    yield from measure_draft_in_steps(edit_draft(live_draft.get_synced_draft()))
    live_draft.apply_edit(edit_draft)


def get_synced_exam(workspace: Workspace, cine: Cine) -> Exam[Draft]:
    """Return the clip's exam, with the scene's latest edits merged into it."""
    cines = cine.cines_by_role.items()
    drafts = {role: workspace.get_or_create_live_draft(view).get_synced_draft() for role, view in cines}
    return Exam(drafts, cine.verdict or ())


def check_pair(four_chamber: LiveDraft, two_chamber: LiveDraft) -> tuple[Finding, ...]:
    def get_source(live_draft: LiveDraft) -> ClipSource:
        source = replace(live_draft.get_synced_draft().acquisition.source, patient=live_draft.patient)
        return with_patient(source, find_instance_files(source.sop_instance_uids[:1]))

    return check_pair_headers(get_source(four_chamber), get_source(two_chamber))
