"""Story frames and prompts. Their fields are filled in one pass, so no text can bring in another field."""

from pathlib import Path
from string import Template

from personarig.errors import UserError

SPEAKER = ("name", "description")
PROMPT_FIELDS = {"on_policy": SPEAKER, "inserted": (*SPEAKER, "reference")}


def _template(text: str, fields: tuple[str, ...], where: str) -> Template:
    template = Template(text.strip())
    if not template.is_valid() or {*template.get_identifiers()} != {*fields}:
        listed = ", ".join(f"${field}" for field in fields)
        raise UserError(f"{where} must hold {listed}, and any other dollar sign must be written $$.")
    return template


def read_frames(path: Path) -> list[Template]:
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()] or [""]
    return [
        _template(line, SPEAKER, f"transfer.stories.guided.frames: each line of {path}") for line in lines
    ]


def read_prompt(path: Path, mode: str) -> Template:
    return _template(
        path.read_text("utf-8-sig"), PROMPT_FIELDS[mode], f"transfer.stories.{mode}.prompt: {path}"
    )


def fill(template: Template, name: str, description: str, reference: str = "") -> str:
    return template.substitute(name=name, description=description.rstrip("."), reference=reference)
