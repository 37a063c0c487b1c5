"""The examples in the docs, for tests to run."""

import re

from projects import ROOT


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.S | re.M)
    assert found
    return found
