set(MODULE_SCRIPTS
  LVEFEstimator.py
  LVEFPanel/__init__.py
  LVEFPanel/biplane_section.py
  LVEFPanel/clip_section.py
  LVEFPanel/cohort_section.py
  LVEFPanel/context.py
  LVEFPanel/correction_section.py
  LVEFPanel/editor.py
  LVEFPanel/export_section.py
  LVEFPanel/file_reader.py
  LVEFPanel/install.py
  LVEFPanel/panel.py
  LVEFPanel/result_section.py
  LVEFPanel/runner.py
  LVEFPanel/self_test.py
  LVEFPanel/visual_section.py
  LVEFScene/__init__.py
  LVEFScene/chart.py
  LVEFScene/cine.py
  LVEFScene/images.py
  LVEFScene/live_draft.py
  LVEFScene/logic.py
  LVEFScene/markups.py
  LVEFScene/masks.py
  LVEFScene/nodes.py
  LVEFScene/operations.py
  LVEFScene/overlays.py
  LVEFScene/review.py
  LVEFScene/views.py
  LVEFScene/workspace.py
  )
slicerMacroBuildScriptedModule(NAME LVEFEstimator SCRIPTS ${MODULE_SCRIPTS} WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT LVEFEstimator.py)
endif()
