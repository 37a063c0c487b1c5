import re

import pytest
import yaml

from documented import blocks
from personarig import settings_page
from personarig.settings_page import page, rows
from projects import ROOT, settings_with

CONFIG = (ROOT / "config.yaml").read_text("utf-8")


def test_the_page_is_up_to_date():
    remedy = "run: python -m personarig.settings_page > docs/settings.md"
    assert (ROOT / "docs/settings.md").read_text("utf-8") == page() + "\n", remedy


def test_a_setting_without_a_meaning_is_refused(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text(re.sub(r"(shard_rows: \d+).*", r"\1", CONFIG), "utf-8")
    monkeypatch.setattr(settings_page, "WORKFLOW", tmp_path)
    with pytest.raises(ValueError, match=r"personas\.shard_rows needs a comment"):
        page()


def test_a_row_has_the_models_limits_and_the_configs_default():
    found = {row.key: row[1:] for row in rows(CONFIG.replace("draws: 5 ", "draws: 6 "))}
    assert found["transfer.axis.draws"] == ("integer, > 0, ≤ 100", "`6`", "judge draws per item")
    assert found["transfer.conversations.max_chars"] == (
        "integer, > 0",
        "`600`",
        "longer questions are dropped",
    )
    assert found["leakage.questions.max_chars"][1] == "`300`"


def test_the_example_of_own_personas_is_valid(tmp_path, monkeypatch):
    [table], [config] = blocks("your-files.md", "csv"), blocks("your-files.md", "yaml")
    (tmp_path / "personas.csv").write_text(table)
    monkeypatch.chdir(tmp_path)
    assert settings_with(yaml.safe_load(config)).leakage.clean() == ["baker"]
