"""The Python examples of the manual."""

import re
from pathlib import Path


def list_examples(page_name):
    text = (Path(__file__).parents[2] / "docs" / page_name).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)
