"""mypy sees a wrong call between the panel, the scene, the child process and the stored record."""

import re

from mypy import api

_PROGRAM = """
from pathlib import Path
from LVEFEstimatorLib.pipeline.worker import calls
from LVEFEstimatorLib.pipeline.worker.client import run_in_child_process
from LVEFEstimatorLib.storage.schema import ResultRecord
from LVEFPanel.context import PanelContext
from LVEFScene import operations

def use(context: PanelContext, record: ResultRecord) -> None:
    context.run_operation(lambda workspace: operations.clips.load_clip(workspace, "a.dcm"), lambda cine: cine.name)
    context.run_operation(lambda workspace: operations.clips.lod(1, 2, 3))  # wrong
    context.run_operation(lambda workspace: operations.clip.load_clip(workspace, "a.dcm"))  # wrong
    context.run_operation(lambda workspace: operations.clips.load_clip(workspace, 1))  # wrong
    context.run_operation(lambda w: operations.clips.load_clip(w, "a.dcm"), lambda cine: cine.nme)  # wrong
    run_in_child_process(calls.load_file, Path("a"), Path("b"))
    run_in_child_process(calls.load_file)  # wrong
    run_in_child_process(calls.load_file, Path("a"), 2)  # wrong
    print(record.segmentation.shape, record.has_masks)
    print(record.segmentaton)  # wrong
    print(record["segmentation"])  # wrong
    print(record.segmentation.shap)  # wrong
"""


def test_wrong_calls_across_interfaces_are_type_errors(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    (path := tmp_path / "seams.py").write_text(_PROGRAM)
    error_line_numbers = {int(line) for line in re.findall(r"seams\.py:(\d+): error", api.run([str(path)])[0])}
    assert error_line_numbers == {
        number for number, line in enumerate(_PROGRAM.split("\n"), start=1) if line.endswith("# wrong")
    }
