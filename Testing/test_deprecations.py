"""A deprecated call fails the test that reaches it, also where the product hides a decoder's other warnings."""

import subprocess
import sys
import warnings

import pytest

from LVEFEstimatorLib import InputError, read_clip
from LVEFEstimatorLib.io.dicom import file
from LVEFEstimatorLib.io.sample import get_sample_path

CATEGORIES = [DeprecationWarning, PendingDeprecationWarning, FutureWarning]


def make_dcmread_warn(monkeypatch, category):
    dcmread = file.dcmread

    def warn_and_read(*arguments, **options):
        warnings.warn("planted warning", category, stacklevel=1)
        return dcmread(*arguments, **options)

    monkeypatch.setattr(file, "dcmread", warn_and_read)


@pytest.mark.parametrize("category", CATEGORIES)
def test_a_deprecation_in_a_decoder_is_an_error(category, monkeypatch):
    make_dcmread_warn(monkeypatch, category)
    with pytest.raises(InputError, match="planted warning"):
        read_clip(get_sample_path())


@pytest.mark.parametrize("category", [UserWarning, RuntimeWarning])
def test_a_decoders_other_warnings_stay_hidden_since_they_quote_headers(category, monkeypatch, recwarn):
    make_dcmread_warn(monkeypatch, category)
    read_clip(get_sample_path())
    assert recwarn.list == []


@pytest.mark.parametrize("category", CATEGORIES)
def test_a_deprecation_in_a_child_process_is_an_error(category):
    code = f"import warnings; warnings.warn('planted warning', {category.__name__})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 1
