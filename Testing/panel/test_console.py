"""The manual's example for Slicer's Python console."""

from support.doc_examples import list_examples


def test_the_consoles_example_runs(desktop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(list_examples("python.md")[-1], {})
    assert [beat.kind for beat in desktop.panel.context.draft.measurement.beats] == ["filling", "chosen"]
