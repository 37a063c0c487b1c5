"""A repository's README, made from what is stored. Users' and models' text stays text in it."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from huggingface_hub import DatasetCard

from personarig.engine.origin import ADAPTER_FILES
from personarig.publishing import origins
from personarig.publishing.origins import Origin
from personarig.publishing.remote import INDEX
from personarig.publishing.selection import CARD, Selection, study_of
from personarig.store.recipes import leaves
from personarig.wording import verdict_label

STUDIES = ("personas", "leakage", "transfer")
MARKUP = re.compile(r"[\\`*_\[\]<>|#&!~$]")


def card(selection: Selection, repository: str, credits: Sequence[str], licence: str | None) -> str:
    header = _header(selection) | ({"license": licence} if licence else {})
    if selection.what == "dataset":
        stored = DatasetCard(selection.files[CARD].load())
        header, opening = stored.data.to_dict() | header, [stored.text.strip()]
    else:
        opening = [f"# {_text(selection.experiment)}: {selection.what} of a personarig run"]
    blocks = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        *opening,
        *_model(selection),
        *(_adapters(selection, repository) if selection.what == "adapters" else ()),
        *_verdicts(selection),
        *_sources(selection, credits),
        *_recipe(selection),
    ]
    return "\n\n".join(blocks) + "\n"


def _header(selection: Selection) -> dict[str, Any]:
    header: dict[str, Any] = {"tags": ["personarig"]}
    if selection.what == "adapters":
        trained = [artifact.record["recipe"] for artifact in selection.files.values()]
        header |= {
            "library_name": "peft",
            "base_model": [model.name for model in origins.models(trained) if model.name],
            "datasets": [source.name for source in selection.credits if source.name],
        }
    if selection.what == "experiment":
        header["viewer"] = False  # it would take the files for one table
    return {key: value for key, value in header.items() if value != []}


def _model(selection: Selection) -> Iterator[str]:
    if models := origins.models(selection.recipes):
        yield "## Base model"
        yield f"Made with {' and '.join(_link(model, '') for model in models)}. No result describes another."


def _adapters(selection: Selection, repository: str) -> Iterator[str]:
    recipes = {
        name.rpartition("/")[0]: artifact.record["recipe"]
        for name, artifact in selection.files.items()
        if name.endswith(ADAPTER_FILES[0])
    }
    first = next(iter(recipes))
    [model] = origins.models([recipes[first]])
    base = f'"{model.name}", revision="{model.version}"' if model.name else '"FOLDER OF THE BASE MODEL"'
    yield "## Adapters"
    yield "These LoRA adapters were trained to have a planted habit or register, for research."
    yield _code(
        "python",
        "from peft import PeftModel\nfrom transformers import AutoModelForCausalLM\n\n"
        f"base = AutoModelForCausalLM.from_pretrained({base})\n"
        f'model = PeftModel.from_pretrained(base, "{repository}", subfolder="{first}")',
    )
    for study in dict.fromkeys(map(study_of, recipes)):
        rows = {
            folder: dict(leaves(recipe["cell"] | recipe["settings"]))
            for folder, recipe in recipes.items()
            if study_of(folder) == study
        }
        blank = {name: None for row in rows.values() for name in row}
        shared, varying = origins.common(blank | row for row in rows.values())
        cells = [[folder, *(_value(row.get(name)) for name in varying)] for folder, row in rows.items()]
        lines = [["folder", *varying], ["---"] * (1 + len(varying)), *cells]
        yield "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)
        yield "Each of those was trained with:"
        yield _settings(shared)


def _verdicts(selection: Selection) -> Iterator[str]:
    yield "## Verdicts and limits"
    verdicts = {
        artifact.name.removesuffix("/verdict.json"): artifact.load()
        for artifact in selection.context
        if artifact.file == "verdict.json"
    }
    for folder, verdict in sorted(verdicts.items()):
        yield f"### {folder}: {_text(verdict_label(verdict))}"
        yield _text(verdict["summary"])
        if verdict["notes"]:
            yield "\n".join(f"- {_text(note)}" for note in verdict["notes"])
    begun = {study_of(artifact.name) for artifact in selection.context}
    begun |= {"personas/register" for one in selection.context if one.name.startswith("personas/register/")}
    for study in sorted(begun - verdicts.keys()):
        if study_of(study) in STUDIES:
            yield f"### {study}: no verdict"
            yield "This study had not been run to its end."


def _sources(selection: Selection, credits: Sequence[str]) -> Iterator[str]:
    yield "## Sources and licences"
    unrecorded = "" if credits else "No credit or licence is on record; see the source."
    lines = [
        f"{_link(source, 'datasets/')}. {_text(credit or unrecorded)}".strip()
        for source, credit in selection.credits.items()
    ]
    yield "\n".join(f"- {line}" for line in [*lines, *map(_text, credits)])
    if selection.has_rows:
        yield "This repository holds rows of these sources, which keep their licences."
    else:
        yield "This repository holds no row of these sources, but its files were computed from them."
    if selection.left_out:
        yield f"`{INDEX}` lists the {len(selection.left_out)} files left out, which may hold rows."


def _recipe(selection: Selection) -> Iterator[str]:
    yield "## Recipe"
    if selection.what != "adapters":
        shared, varying = origins.common(dict(leaves(recipe["settings"])) for recipe in selection.recipes)
        yield _settings(shared)
        if varying:
            yield f"These differ from cell to cell: {_text(', '.join(varying))}."
    yield f"`{INDEX}` has each file's SHA-256, and the settings and code that made it."


def _link(origin: Origin, prefix: str) -> str:
    if not origin.name:
        return str(origin)
    url = f"https://huggingface.co/{prefix}{origin.name}/tree/{origin.version}"
    return f"[{_text(origin.name)}]({url}) at commit `{origin.version}`"


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _settings(settings: dict[str, Any]) -> str:
    return _code("yaml", "\n".join(f"{name}: {_value(value)}" for name, value in settings.items()))


def _code(language: str, text: str) -> str:
    """No line of `text` may start with a backtick, and none of JSON on one line does."""
    return f"```{language}\n{text}\n```"


def _text(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
