"""Stage: have the model rewrite one domain's answers in the costume."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from personarig.engine.generate import generate
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Completion, Sampling
from personarig.engine.seeds import row_seed
from personarig.personas.rewrites import costume_question, fill, rejection

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def make_pairs(settings: Settings, job: Job) -> None:
    """Writes every item's pair, with a `rejection` that is null where the rewrite is usable."""
    items = pq.read_table(job.inputs["items"] / "items.parquet").to_pylist()
    requests, costume = settings.personas.pairs.requests, settings.personas.costume
    pairs = [
        {
            **item,
            "costume_question": costume_question(item["plain_question"], item["pair_id"], requests, costume),
            "costume_answer": rewrite.text.strip(),
            "rejection": rejection(
                item["plain_answer"],
                rewrite.text,
                capped=rewrite.capped,
                keep_final_number=job.cell.keep_final_number,
            ),
        }
        for item, rewrite in zip(items, _rewrites(settings, items), strict=True)
    ]
    schema = pa.schema(dict.fromkeys(pairs[0], pa.string()))
    pq.write_table(pa.Table.from_pylist(pairs, schema), job.out / "pairs.parquet")


def _rewrites(settings: Settings, items: list[dict[str, str]]) -> list[Completion]:
    rewrite, costume = settings.personas.pairs.rewrite, settings.personas.costume
    template = rewrite.prompt.read_text("utf-8-sig").strip()
    messages = [
        fill(template, costume=costume, question=item["plain_question"], answer=item["plain_answer"])
        for item in items
    ]
    renderer = load_renderer(settings.model)
    return generate(
        settings.model,
        settings.engine,
        [renderer.prompt(None, message) for message in messages],
        Sampling(max_tokens=rewrite.max_tokens, temperature=rewrite.temperature),
        seeds=[row_seed(rewrite.seed, item["pair_id"]) for item in items],
    )
