"""Detect the format of a data set from its files."""

from pathlib import Path

from ..storage.repository import ResultsRepository
from ..utils.errors import InputError
from .camus import SPLIT_DIRECTORY_NAME, CamusDataSet
from .echonet import FILE_LIST_NAME, EchoNetDataSet
from .reviewed_results import ResultsDataSet
from .traced_clips import DataSet


def open_data_set(root: Path) -> DataSet:
    if (root / SPLIT_DIRECTORY_NAME).is_dir():
        return CamusDataSet(root)
    if (root / FILE_LIST_NAME).is_file():
        return EchoNetDataSet(root)
    if ResultsRepository(root).list_results():
        return ResultsDataSet(root)
    raise InputError(
        f"{root} is no data set. Give CAMUS's folder, which holds {SPLIT_DIRECTORY_NAME}; EchoNet-Dynamic's, which "
        f"holds {FILE_LIST_NAME}; or a folder of results from LVEFEstimator."
    )
