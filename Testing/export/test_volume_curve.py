import numpy as np
import pytest

from LVEFEstimatorLib import Acquisition
from LVEFEstimatorLib.core.beat import MeasuredBeat
from LVEFEstimatorLib.export.tables import write_curve
from LVEFEstimatorLib.export.volume_curve import VolumePlotData
from support.exams import remeasure_analysis
from support.phantoms import make_phantom_analysis


@pytest.mark.parametrize("changes", [{}, {"acquisition": Acquisition()}])
def test_a_stored_curve_equals_the_measured_curve(tmp_path, changes):
    analysis = remeasure_analysis(make_phantom_analysis(1), **changes)
    write_curve(analysis, tmp_path / "curve.csv")
    expected = VolumePlotData.from_measurement(analysis.measurement)
    curve = VolumePlotData.from_csv(tmp_path / "curve.csv", len(analysis.cavity), expected.beats)
    assert (curve.x_label, curve.y_label) == (expected.x_label, expected.y_label)
    assert curve.x_values == pytest.approx(expected.x_values, abs=1e-4)
    assert curve.volumes == pytest.approx(expected.volumes, abs=1e-4)


def test_frames_without_an_outline_split_the_curve():
    curve = VolumePlotData(np.array([np.nan, 9, 8, np.nan, np.nan, 7]), None, True, ())
    assert curve.list_segments() == [[1, 2], [5]]
    assert curve.volume_range == (7, 9)


def test_a_beat_without_an_ef_is_marked_as_not_counted():
    beats = MeasuredBeat(0, 1, "systole", ef_percent=50), MeasuredBeat(2, 3, "chosen")
    curve = VolumePlotData(np.ones(4), None, True, beats)
    assert curve.list_marked_frames("ED", is_counted=True) == [0]
    assert curve.list_marked_frames("ES", is_counted=False) == [3]
