"""The ejection fraction of the left ventricle, from an apical echocardiogram. For research; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .utils.errors import InputError
from .utils.version import __version__

if TYPE_CHECKING:
    from .core.clip import Acquisition, Clip
    from .core.structures import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM
    from .datasets.nnunet_dataset import write_nnunet
    from .editing.draft import Draft
    from .export.extras import Extras
    from .inference.estimator import Estimator
    from .inference.model import Model
    from .io.reader import read_clip
    from .measurement.analysis import Analysis
    from .measurement.overrides import Overrides
    from .measurement.ventricle import measure
    from .pipeline.analyze import analyze
    from .storage.mask_import import analyze_masks
    from .storage.staging import write_results
    from .study.exam import Exam, measure_pair

# Loaded at first use: Slicer imports this package before its dependencies are installed.
_MODULE_BY_NAME = {
    "Acquisition": "core.clip",
    "Analysis": "measurement.analysis",
    "Clip": "core.clip",
    "Draft": "editing.draft",
    "Estimator": "inference.estimator",
    "Exam": "study.exam",
    "Extras": "export.extras",
    "LEFT_ATRIUM": "core.structures",
    "LV_CAVITY": "core.structures",
    "MYOCARDIUM": "core.structures",
    "Model": "inference.model",
    "Overrides": "measurement.overrides",
    "analyze": "pipeline.analyze",
    "analyze_masks": "storage.mask_import",
    "measure": "measurement.ventricle",
    "measure_pair": "study.exam",
    "read_clip": "io.reader",
    "write_nnunet": "datasets.nnunet_dataset",
    "write_results": "storage.staging",
}
__all__ = ["Acquisition", "Analysis", "Clip", "Draft", "Estimator", "Exam", "Extras", "InputError", "Model"]
__all__ += ["LEFT_ATRIUM", "LV_CAVITY", "MYOCARDIUM", "Overrides", "write_nnunet"]
__all__ += ["__version__", "analyze", "analyze_masks", "measure", "measure_pair", "read_clip", "write_results"]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)
