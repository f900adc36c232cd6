import pytest

from support import file_variants
from support.phantoms import COMPLETE_BEAT_INDICES


@pytest.fixture
def multi_beat_draft(desktop, sample, tmp_path):
    """A calibrated clip of several beats, which loading has analysed."""
    desktop.ui.autoAnalyseBox.checked = True
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(
            file_variants.make_cine_dataset(sample.frames[COMPLETE_BEAT_INDICES]), tmp_path / "beats.dcm"
        ),
    )
    desktop.process_events_for(0.3)
    return desktop.panel.context.live_draft
