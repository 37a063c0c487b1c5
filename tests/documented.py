"""The examples in the docs, for tests to run."""

import re

from projects import ROOT


def named_blocks(page):
    """Each block of code: the last file that the text before it names, its language and its content."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    for before, language, content in re.findall(r"(.*?)^```(\w*)\n(.*?)^```$", text, re.S | re.M):
        yield (re.findall(r"`([\w/]+\.(?:py|smk|yaml|txt))`", before) or [None])[-1], language, content


def blocks(page, language):
    found = [content for _, own, content in named_blocks(page) if own == language]
    assert found
    return found
