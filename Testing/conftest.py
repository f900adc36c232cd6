import os
from pathlib import Path

import pytest

from LVEFEstimatorLib import Model, analyze, read_clip
from LVEFEstimatorLib.datasets.camus import CamusDataSet
from LVEFEstimatorLib.io.sample import get_sample_path
from LVEFEstimatorLib.utils.model_hub import VGG16_REPOSITORY, find_cached_weights
from support.desktop import IN_SLICER, start_desktop
from support.inference_cache import cache_inference

ROOT = Path(__file__).parents[1]


def pytest_configure(config):
    # Workers and Slicer's child process then fail on a deprecation too.
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))


def pytest_runtest_setup(item):
    if IN_SLICER and item.get_closest_marker("stand_in"):
        pytest.skip("uses a part of the stand-in")
    if not IN_SLICER and item.get_closest_marker("real_desktop"):
        pytest.skip("needs a real Slicer: Testing/check.py --slicer PATH")


@pytest.fixture(scope="session", autouse=True)
def inference_cache():
    with cache_inference():
        yield


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    directory = ROOT.parent / "shared"
    if not (directory / "camus").is_dir():
        pytest.skip("needs CAMUS and the real cines in ../shared, which may not be redistributed")
    return directory


@pytest.fixture(scope="session")
def model():
    return Model()


@pytest.fixture(scope="session")
def sample():
    return read_clip(get_sample_path())


@pytest.fixture(scope="session")
def sample_analysis(sample, model):
    return analyze(sample, model)


@pytest.fixture(scope="session")
def started_desktop(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Child processes import the tests' own calls.
        patch.setenv("PYTHONPATH", str(ROOT / "Testing"), prepend=os.pathsep)
        yield start_desktop(tmp_path_factory.mktemp("slicer"))


@pytest.fixture
def child_inference_cache(monkeypatch):
    """Cache inference in the stand-in's child processes. A real Slicer's run unchanged."""
    if not IN_SLICER:
        from support.desktop import caching_calls

        monkeypatch.setattr(caching_calls.calls, "segment_clip", caching_calls.segment_clip)


@pytest.fixture
def desktop(started_desktop, child_inference_cache, request):
    """A test fails if it leaves a warning or an error in Slicer's log."""
    started_desktop.read_log_errors()
    started_desktop.reset()
    yield started_desktop
    started_desktop.wait_until_idle()
    started_desktop.scene.Clear(0)
    expected_texts = [text for mark in request.node.iter_markers("slicer_logs") for text in mark.args]
    unexpected_entries = [
        entry for entry in started_desktop.read_log_errors() if not any(text in entry for text in expected_texts)
    ]
    if unexpected_entries:
        pytest.fail("\n".join(unexpected_entries), pytrace=False)


@pytest.fixture
def live_draft(desktop):
    """The sample, loaded and analysed from the panel."""
    desktop.click_button("loadSampleButton")
    desktop.click_button("analyseButton")
    assert desktop.ui.messageLabel.text == ""
    return desktop.panel.context.live_draft


@pytest.fixture(scope="session")
def vgg16():
    pytest.importorskip("huggingface_hub")
    if not find_cached_weights(VGG16_REPOSITORY):
        pytest.skip(f"needs {VGG16_REPOSITORY}, which the first visual estimate downloads")


@pytest.fixture(scope="session")
def sequences(shared):
    return CamusDataSet(shared / "camus").read_sequences("sequences")
