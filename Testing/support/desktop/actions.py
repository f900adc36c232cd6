"""What a user does in Slicer itself, outside our panel."""

import numpy as np
import pydicom
import slicer
import vtk
from vtk.util import numpy_support

from LVEFEstimatorLib.core.structures import LV_CAVITY


def create_segment_editor_logic(live_draft):
    """Return a logic like the Segment Editor module's, set to the clip."""
    logic = slicer.vtkSlicerSegmentEditorLogic()
    logic.SetMRMLScene(slicer.mrmlScene)
    logic.SetSegmentEditorNode(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentEditorNode"))
    logic.SetSegmentationNode(live_draft.segmentation)
    logic.SetSourceVolumeNode(live_draft.cine.volume)
    logic.SetCurrentSegmentID(LV_CAVITY.segment_id)
    return logic


def paint_stroke(editor_logic, stroke, erase=False):
    """Apply `stroke`, a mask of the frame, as the Paint and Erase effects do."""
    editor_logic.UpdateReferenceGeometryImage()
    assert editor_logic.ResetModifierLabelmapToDefault()
    brush = editor_logic.GetModifierLabelmap()
    numpy_support.vtk_to_numpy(brush.GetPointData().GetScalars())[:] = stroke.ravel()
    brush.Modified()
    editor_logic.SaveStateForUndo()
    mode = editor_logic.ModificationModeRemove if erase else editor_logic.ModificationModeAdd
    node, segment = editor_logic.GetSegmentationNode(), editor_logic.GetCurrentSegmentID()
    editor_logic.ModifySegmentByLabelmap(node, segment, brush, mode, [0, -1, 0, -1, 0, -1], False, False)


def export_displayed_mask(live_draft):
    """Return the displayed mask, as Slicer exports it."""
    return (
        slicer.util.arrayFromSegmentBinaryLabelmap(
            live_draft.segmentation, LV_CAVITY.segment_id, live_draft.cine.volume
        )[0]
        > 0
    )


def widen_mask(mask, width_px=6):
    return mask | np.roll(mask, width_px, axis=1)


def load_volume(path):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "dropped", 4)


def load_sequence(path):
    return slicer.modules.sequences.logic().AddSequence(str(path))


def simulate_dicom_plugin_import(path):
    """Load `path` as DICOMImageSequencePlugin loads a file whose spacing and frame time it fails to find."""
    volume, scene = load_volume(path), slicer.mrmlScene
    frames = slicer.util.arrayFromVolume(volume).copy()
    template = volume.NewInstance()
    scene.RemoveNode(volume)
    template.SetIJKToRASDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)
    template.SetAttribute("DICOM.instanceUIDs", pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID)
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode", "1: US Testperson amyloidosis [43]")
    sequence.SetIndexName("frame")
    sequence.SetIndexUnit("")
    for index, frame in enumerate(frames):
        slicer.util.updateVolumeFromArray(template, frame[None])
        sequence.SetDataNodeAtValue(template, str(index))
    browser = scene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.AddSynchronizedSequenceNode(sequence)
    return browser.GetProxyNode(sequence)


def save_scene(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))


def open_scene(path):
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(path), False)


def get_node_ids():
    scene = slicer.mrmlScene
    return {scene.GetNthNode(index).GetID() for index in range(scene.GetNumberOfNodes())}


def compute_world_position(volume, point):
    volume.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return matrix.MultiplyDoublePoint((*point, 0, 1))[:3]
