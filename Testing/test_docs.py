import re

from support.doc_examples import list_examples


def test_the_librarys_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(list_examples("python.md")[:-1]), {})
    assert (tmp_path / "corrected" / "masks.seg.dcm").exists()


def test_every_link_leads_somewhere(root):
    for page in (root / "README.md", *(root / "docs").glob("*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub("[.']", "", heading.lower()).replace(" ", "-") for heading in headings], (
                    page.name,
                    anchor,
                )
