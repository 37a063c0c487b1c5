"""report.html: one file that works offline, and has no script."""

import base64
import itertools
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from personarig.report import provenance
from personarig.report.content import Chapter, Section, Table, quote
from personarig.report.paper import departure_table, freeze_table
from personarig.report.shown_settings import all_settings
from personarig.report.template import PAGE
from personarig.store.summary import Step
from personarig.wording import spaced

SCALE = 0.7  # of a figure's pixels, at which its text is about the size of the page's
# Control characters, and those that would turn the text after them around.
UNSEEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _embedded(path: Path, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _figures(section: Section, numbers: Iterator[int]) -> list[dict[str, Any]]:
    folder, step = section.input("figures"), section.job.lineage[f"{section.key}/figures"]
    hashes, figures = provenance.file_hashes(step), []
    for name, caption in section.json("figures", "captions.json").items():
        picture, data = folder / f"{name}.png", folder / f"{name}.csv"
        width, height = struct.unpack(">16x2I", picture.read_bytes()[:24])
        figures.append(
            {
                "number": next(numbers),
                "name": name,
                "caption": caption,
                "png": _embedded(picture, "image/png"),
                "size": [round(SCALE * width), round(SCALE * height)],
                "csv": data.exists() and _embedded(data, "text/csv"),
                "hashes": [hashes.get(f"{name}.{suffix}", "–") for suffix in ("png", "pdf", "csv")],
            }
        )
    return figures


def _chapter(chapter: Chapter, numbers: Iterator[int]) -> dict[str, Any]:
    section = chapter.section
    figures = _figures(section, numbers)
    files = Table(
        "figures",
        f"The SHA-256 of each figure's files in {section.figures}/.",
        ["Figure", "PNG", "PDF", "CSV"],
        [[f"{figure['number']}. {figure['name']}", *figure["hashes"]] for figure in figures],
    )
    return {
        **vars(chapter),
        "key": section.key,
        "verdict": section.verdict,
        "failed": [gate.name for gate in chapter.gates if gate.status == "failed"],
        "figures": figures,
        "departures": departure_table(chapter),
        "provenance": [
            files,
            *provenance.chain(section),
            *([freeze_table(section)] if section.kind == "transfer" else []),
        ],
    }


def render_page(
    name: str, settings: Any, opening: str, chapters: Sequence[Chapter], changed: Table, steps: Sequence[Step]
) -> str:
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    environment.filters |= {"spaced": spaced, "quote": quote}
    numbers = itertools.count(1)
    page = environment.from_string(PAGE).render(
        name=name,
        model=settings.model if any(name == "model" for name, _ in provenance.origins(steps)) else None,
        pinned=settings.pin,
        opening=opening,
        chapters=[_chapter(chapter, numbers) for chapter in chapters],
        changed=changed,
        settings=all_settings(settings),
        totals=provenance.totals(steps, chapters),
        cost=provenance.cost_table(chapters),
        time=provenance.time_table(steps),
        origins=provenance.origin_table(steps),
        software=provenance.software(steps),
    )
    return UNSEEN.sub(lambda found: f"[U+{ord(found[0]):04X}]", page)
