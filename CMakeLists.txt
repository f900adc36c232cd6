cmake_minimum_required(VERSION 3.16.3...3.28.0 FATAL_ERROR)

project(LVEFEstimator)

set(EXTENSION_CONTRIBUTORS "The LVEFEstimator developers")
set(EXTENSION_DESCRIPTION "The left ventricle's ejection fraction from an apical echocardiogram. For research.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(LVEFEstimator)

# Relative paths are installed as written, so these end up beside the module's own files.
set(LIBRARY_SCRIPTS
  LVEFEstimatorLib/__init__.py
  LVEFEstimatorLib/__main__.py
  LVEFEstimatorLib/analysis.py
  LVEFEstimatorLib/arrays.py
  LVEFEstimatorLib/background/__init__.py
  LVEFEstimatorLib/background/child.py
  LVEFEstimatorLib/background/frame_file.py
  LVEFEstimatorLib/background/jobs.py
  LVEFEstimatorLib/background/parent.py
  LVEFEstimatorLib/background/steps.py
  LVEFEstimatorLib/cavity.py
  LVEFEstimatorLib/choices.py
  LVEFEstimatorLib/cli/__init__.py
  LVEFEstimatorLib/cli/analyze.py
  LVEFEstimatorLib/cli/batch.py
  LVEFEstimatorLib/cli/demo.py
  LVEFEstimatorLib/cli/evaluate.py
  LVEFEstimatorLib/cli/main.py
  LVEFEstimatorLib/cli/terminal.py
  LVEFEstimatorLib/cli/train.py
  LVEFEstimatorLib/correction/__init__.py
  LVEFEstimatorLib/correction/beats.py
  LVEFEstimatorLib/correction/carry.py
  LVEFEstimatorLib/correction/cutout.py
  LVEFEstimatorLib/correction/draft.py
  LVEFEstimatorLib/errors.py
  LVEFEstimatorLib/evaluation/__init__.py
  LVEFEstimatorLib/evaluation/metrics.py
  LVEFEstimatorLib/evaluation/scores.py
  LVEFEstimatorLib/export/__init__.py
  LVEFEstimatorLib/export/dicom_common.py
  LVEFEstimatorLib/export/dicom_image.py
  LVEFEstimatorLib/export/dicom_seg.py
  LVEFEstimatorLib/export/folder.py
  LVEFEstimatorLib/export/nrrd_files.py
  LVEFEstimatorLib/export/picture.py
  LVEFEstimatorLib/export/record.py
  LVEFEstimatorLib/export/summary.py
  LVEFEstimatorLib/export/tables.py
  LVEFEstimatorLib/files.py
  LVEFEstimatorLib/findings.py
  LVEFEstimatorLib/measurement/__init__.py
  LVEFEstimatorLib/measurement/beats.py
  LVEFEstimatorLib/measurement/chosen.py
  LVEFEstimatorLib/measurement/contour.py
  LVEFEstimatorLib/measurement/curve.py
  LVEFEstimatorLib/measurement/geometry.py
  LVEFEstimatorLib/measurement/landmarks.py
  LVEFEstimatorLib/measurement/measure.py
  LVEFEstimatorLib/measurement/overrides.py
  LVEFEstimatorLib/measurement/quality.py
  LVEFEstimatorLib/measurement/result.py
  LVEFEstimatorLib/measurement/rhythm.py
  LVEFEstimatorLib/measurement/strokes.py
  LVEFEstimatorLib/period.py
  LVEFEstimatorLib/progress.py
  LVEFEstimatorLib/reading/__init__.py
  LVEFEstimatorLib/reading/camus.py
  LVEFEstimatorLib/reading/clip.py
  LVEFEstimatorLib/reading/dicom.py
  LVEFEstimatorLib/reading/dicom_header.py
  LVEFEstimatorLib/reading/dicom_seg.py
  LVEFEstimatorLib/reading/folder.py
  LVEFEstimatorLib/reading/frames.py
  LVEFEstimatorLib/reading/itk_stack.py
  LVEFEstimatorLib/reading/kinds.py
  LVEFEstimatorLib/reading/loaded.py
  LVEFEstimatorLib/reading/masks.py
  LVEFEstimatorLib/reading/nrrd_stack.py
  LVEFEstimatorLib/reading/picture.py
  LVEFEstimatorLib/reading/read.py
  LVEFEstimatorLib/reading/sample.py
  LVEFEstimatorLib/reading/stack.py
  LVEFEstimatorLib/reading/video.py
  LVEFEstimatorLib/reading/video_container.py
  LVEFEstimatorLib/reading/volume.py
  LVEFEstimatorLib/regions.py
  LVEFEstimatorLib/report.py
  LVEFEstimatorLib/segmentation/__init__.py
  LVEFEstimatorLib/segmentation/card.py
  LVEFEstimatorLib/segmentation/model.py
  LVEFEstimatorLib/segmentation/orientation.py
  LVEFEstimatorLib/segmentation/sector.py
  LVEFEstimatorLib/segmentation/segment.py
  LVEFEstimatorLib/segmentation/steady.py
  LVEFEstimatorLib/segmentation/survey.py
  LVEFEstimatorLib/segmentation/view.py
  LVEFEstimatorLib/segmentation/window.py
  LVEFEstimatorLib/training/__init__.py
  LVEFEstimatorLib/training/augment.py
  LVEFEstimatorLib/training/batches.py
  LVEFEstimatorLib/training/decoys.py
  LVEFEstimatorLib/training/examples.py
  LVEFEstimatorLib/training/loop.py
  LVEFEstimatorLib/training/loss.py
  LVEFEstimatorLib/training/network.py
  LVEFEstimatorLib/training/pretrained.py
  LVEFEstimatorLib/training/publish.py
  LVEFEstimatorLib/training/recipe.py
  LVEFEstimatorLib/training/run.py
  LVEFEstimatorLib/version.py
  )
set(LIBRARY_RESOURCES
  LVEFEstimatorLib/segmentation/models/LICENSE.md
  LVEFEstimatorLib/segmentation/models/default.close-up.onnx
  LVEFEstimatorLib/segmentation/models/default.json
  LVEFEstimatorLib/segmentation/models/default.onnx
  Resources/Icons/LVEFEstimator.svg
  Resources/UI/LVEFEstimator.ui
  Resources/requirements.txt
  )
slicerMacroBuildScriptedModule(NAME LVEFEstimatorLib SCRIPTS ${LIBRARY_SCRIPTS} RESOURCES ${LIBRARY_RESOURCES})

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
