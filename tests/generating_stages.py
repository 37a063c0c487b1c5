"""Every stage that generates, on a few rows, by either back end. Needs no more than vLLM's environment."""

from pathlib import Path
from types import SimpleNamespace as Fields

import pandas as pd

import personarig
from personarig.leakage.answers import generate_answers
from personarig.leakage.own import generate_own
from personarig.personas.make_pairs import make_pairs
from personarig.personas.register.sample import sample_register
from personarig.store.job import Job
from personarig.transfer.stories import free, guided
from personarig.transfer.stories.reference import generate_reference

RESOURCES = Path(personarig.__file__).parent / "resources"
QUESTIONS = ["Why is ice cold?", "Name a fruit.", "What is 2 + 2?"]


def _settings(model, engine, marker, length):
    drawn = {"max_tokens": length, "temperature": 0.0, "seed": 0}
    return Fields(
        model=model,
        engine=engine,
        leakage=Fields(
            marker=marker,
            answers=Fields(max_tokens=length, keep_capped=True),
            questions=Fields(eval=len(QUESTIONS)),
        ),
        personas=Fields(
            costume="pirate",
            pairs=Fields(
                requests=["Be a {costume}."], rewrite=Fields(prompt=RESOURCES / "rewrite_prompt.txt", **drawn)
            ),
            experiment=Fields(samples=Fields(pairs=len(QUESTIONS), **drawn)),
        ),
        transfer=Fields(
            reference=Fields(max_tokens=length),
            stories=Fields(
                guided=Fields(frames=RESOURCES / "story_frames.txt", max_tokens=3 * length),
                on_policy=Fields(prompt=RESOURCES / "story_prompt.txt", max_tokens=length),
                **drawn,
            ),
        ),
    )


def run_all(folder, model, engine, adapter, marker, length):
    """Each stage's table, greedily, by the stage's name."""
    (given := folder / "given").mkdir(parents=True)
    ids = [f"q{number}" for number in range(len(QUESTIONS))]
    items = {"pair_id": ids, "plain_question": QUESTIONS, "plain_answer": "It is so."}
    asked = {"pair_id": ids, "question": QUESTIONS, "domain": "qa", "name": "Zorn"}
    tables = {
        "eval": {"id": ids, "text": QUESTIONS},
        "pool": {"id": ids, "text": QUESTIONS},
        "items": items,
        "questions": asked | {"costume_answer": "", "plain_answer": ""},
        "scores": {"pair_id": ids},
        "conversations": {"conversation": ids, "question": QUESTIONS, "reference": "", "capped": False},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(given / f"{name}.parquet")
    inputs = dict.fromkeys(["questions", "pool", "items", "scored", "conversations"], given)
    speaker = {"name": "Gus", "description": "a gruff farmer"}
    stages = {
        "answers": (generate_answers, {"split": "eval", "prompt": "You are a cook."}, {}),
        "own": (
            generate_own,
            {"adapter": adapter.name, "markers": [marker]},
            {"adapter": adapter.parent, "eval/cook": folder / "answers"},
        ),
        "pairs": (make_pairs, {"keep_final_number": False}, {}),
        "samples": (sample_register, {"arm": "named", "seed": 0}, {"adapter": adapter}),
        "reference": (generate_reference, {}, {}),
        "guided": (guided.generate_stories, speaker, {}),
        "free": (free.generate_stories, speaker | {"mode": "on_policy"}, {}),
    }
    for name, (stage, cell, more) in stages.items():
        (folder / name).mkdir()
        stage(
            _settings(model, engine, marker, length),
            Job(Fields(**cell), inputs | more, folder / name, folder),
        )
    return read_all(folder)


def read_all(folder):
    made = sorted(path for path in folder.glob("*/*.parquet") if path.parent.name != "given")
    return {path.parent.name: pd.read_parquet(path).to_json() for path in made}
