import pytest

from personarig.errors import UserError
from personarig.settings import load_settings
from personarig.sources.config_files import merged_config
from projects import ROOT, settings_with

MINE = """name: 007
leakage:
  personas: [{name: no, prompt: 1.50}, {name: NA, prompt: null}, {name: 2024, prompt: "You: café"}, chef]
  positives: [no]
  negatives: [NA, 2024]
  cells: [{name: 01}]
  default: {seeds: [010], strength: {target: 1e1, stop: yes}}
  lora: &lora {rank: 4, alpha: 8}
personas:
  experiment:
    lora: {<<: *lora, rank: 2}
"""


def load(folder, content, **overrides):
    (folder / "mine.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_settings(merged_config([ROOT / "config.yaml", folder / "mine.yaml"], overrides))


@pytest.mark.parametrize("content", [MINE, "\ufeff" + MINE.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_text_stays_text_and_numbers_are_decimal(tmp_path, content):
    settings = load(tmp_path, content, results="elsewhere")
    study, lora = settings.leakage, settings.personas.experiment.lora
    assert (settings.name, settings.results.name, study.cells[0].name) == ("007", "elsewhere", "01")
    personas = [(one.name, one.prompt) for one in study.personas[:3]]
    assert personas == [("no", "1.50"), ("NA", None), ("2024", "You: café")]
    assert (study.default.seeds, dict(study.default.strength)) == ([10], {"target": 10, "stop": True})
    assert (lora.rank, lora.alpha) == (2, 8)


@pytest.mark.parametrize(
    "path", [*sorted((ROOT / "examples").glob("*.yaml")), ROOT / "tests/tiny.yaml"], ids=str
)
def test_our_own_configs_mean_the_same_as_to_snakemake(path):
    files = [ROOT / "config.yaml", *[ROOT / "examples/demo.yaml"] * ("small" in path.name), path]
    assert repr(load_settings(merged_config(files))) == repr(settings_with(*map(str, files)))


MULTIPLYING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "leakage: {kl: true}\nname: a\nleakage: {marker: x}\n",
            "mine.yaml, line 3: 'leakage' is set on line 1",
        ),
        ("leakage:\n\tkl: true\n", "mine.yaml, line 2: .* not tabs"),
        ("name: a\nmodel: a: b\n", "mine.yaml, line 2: .* in quotes"),
        ("leakage: {personas: [{name: a, prompt: Be kind, and wise}]}", "and wise: .* in quotes"),
        ("name: café".encode("cp1252"), "mine.yaml is not in UTF-8"),
        ("name: a\x1b", "mine.yaml is not YAML"),
        ("- name\n", "mine.yaml must hold settings"),
        ("name: " + "[" * 20, "line 1: .* 16 levels"),
        ("name: " + "[" * 100_000, "line 1: .*(levels|depth)"),
        ("name: &a [*a]", "100,000 values"),
        (MULTIPLYING, "100,000 values"),
        ("#" * 1_000_001, "limit of 1,000,000 bytes"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_faulty_config_is_refused_with_the_line_and_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, content)
