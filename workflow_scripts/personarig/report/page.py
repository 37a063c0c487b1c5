"""report.html: each study's verdict, limits and figures, in one file that works offline."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Template

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{ name }}: personarig report</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 3rem; border-top: 1px solid #ccc; padding-top: 1rem; }
code { background: #eef2f5; padding: 0.1em 0.3em; overflow-wrap: anywhere; }
figure { margin: 2rem 0; }
img { max-width: 100%; zoom: 0.7; }
figcaption { color: #555; font-size: 0.9rem; }
</style>
{% macro label(section) %}
<code>{{ section.label }}</code>{% if section.post_hoc %}, <code>post_hoc</code>{% endif %}
{% endmacro %}
<h1>{{ name }}</h1>
<p>Every result describes <code>{{ model }}</code> only.</p>
<ul>
{% for section in sections %}
<li><a href="#study-{{ loop.index }}">{{ section.title }}</a>: {{ label(section) }}</li>
{% endfor %}
</ul>
{% for section in sections %}
<h2 id="study-{{ loop.index }}">{{ section.title }}: {{ label(section) }}</h2>
<p>{{ section.summary }}</p>
<ul>{% for note in section.notes %}<li>{{ note }}</li>{% endfor %}</ul>
<p>Tables and <code>statistics.json</code> are in <code>{{ section.folder }}/</code>, beside this file.</p>
{% for figure in section.figures %}
<figure>
<img alt="{{ figure.name }}" src="data:image/png;base64,{{ figure.png }}">
<figcaption>{{ figure.caption }}</figcaption>
</figure>
{% endfor %}
{% endfor %}
</html>
"""


def _section(job: Job, section: Any) -> dict[str, Any]:
    verdict = json.loads((job.inputs[f"verdicts/{section.title}"] / "verdict.json").read_bytes())
    folder = job.inputs[f"figures/{section.title}"]
    figures = [
        {
            "name": name,
            "caption": caption,
            "png": base64.b64encode((folder / f"{name}.png").read_bytes()).decode(),
        }
        for name, caption in json.loads((folder / "captions.json").read_bytes()).items()
    ]
    return {**vars(section), **verdict, "figures": figures}


def report(settings: Settings, job: Job) -> None:
    page = Template(PAGE, autoescape=True, trim_blocks=True).render(
        name=settings.name,
        model="a local model" if isinstance(settings.model, Path) else settings.model,
        sections=[_section(job, section) for section in job.cell.sections],
    )
    (job.out / "report.html").write_text(page, "utf-8")
