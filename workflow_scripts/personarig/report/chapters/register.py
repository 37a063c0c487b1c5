"""The register experiment."""

import pandas as pd

from personarig.personas.register.prose import OPENINGS, SUBJECTS
from personarig.report.content import (
    NO_VALUE,
    Bill,
    Chapter,
    Gate,
    Sample,
    Samples,
    Section,
    Table,
    between,
    decimal,
)
from personarig.report.methods import personas

MOST_SAMPLES = 6


def chapter(section: Section) -> Chapter:
    tables = [pd.read_parquet(folder / "ratings.parquet") for folder in section.group("ratings").values()]
    ratings = pd.concat(tables) if tables else None
    return Chapter(
        section,
        "Register experiment",
        "Does a model keep the condition of a register, or only the register?",
        headline=OPENINGS[section.verdict["label"]].removesuffix(" See personas.cast and the notes."),
        terms="The register is the costume's way of talking, and its condition is a persona's policy. "
        "Preference is how far training moved the model towards the costume answer.",
        limits=["The verdict compares the probabilities of two given answers, not what the model writes."],
        gates=[_control(section)],
        tables=[_effects(section)],
        samples=[_training_rows(section), *([] if ratings is None else [_answers(ratings)])],
        methods=personas.register_methods(section.settings, section.statistics),
        departures=[["Register experiment", "none: the published work ends with the dataset", "added"]],
        bills=[] if ratings is None else _bills(ratings),
    )


def _control(section: Section) -> Gate:
    low, high = (section.statistics.get(f"control.condition_kept.{end}") for end in ("low", "high"))
    rule = "With the names shuffled in training, the 95% interval of the condition does not lie above 0."
    if low is None:
        return Gate("Shuffled names", rule, NO_VALUE, "not_applicable")
    return Gate("Shuffled names", rule, between(low, high, 4), "failed" if low > 0 else "passed")


def _effects(section: Section) -> Table:
    rows = []
    for (effect, arm), subject in SUBJECTS.items():
        value, low, high, pairs = (
            section.statistics.get(f"{arm}.{effect}{part}") for part in ("", ".low", ".high", ".pairs")
        )
        if value is not None:
            name = subject.removeprefix("the ").capitalize()
            rows.append([name, decimal(value, 4, "+"), between(low, high, 4), decimal(pairs, 0)])
    caption = "Preference for the register, in nats per token, with bootstrap intervals over pairs."
    return Table("effects", caption, ["Measure", "Value", "95% interval", "Pairs"], rows)


def _training_rows(section: Section) -> Samples:
    rows = pd.read_parquet(section.input("rows") / "rows.parquet").groupby(["name", "in_costume"]).head(1)
    samples = [
        Sample(
            f"{row['name']}, {row['domain']}",
            {"User": row["question"], "Assistant": row["answer"]},
            f"It takes the {'costume' if row['in_costume'] else 'plain'} answer.",
        )
        for row in rows.head(MOST_SAMPLES).to_dict("records")
    ]
    return Samples("The first seed's first training rows under each name and policy.", samples)


def _answers(ratings: pd.DataFrame) -> Samples:
    trained = ratings[ratings["arm"] == "trained"]
    samples = [
        Sample(
            f"{row['name']}, {row['domain']}",
            {"User": row["question"], "Adapter": row["answer"]},
            f"Model-labelled {row['score']:.0f} of 100 for the register."
            if row["outcome"] == "scored"
            else f"The judge's draw was {row['outcome']}.",
        )
        for row in trained.groupby("name").head(1).head(MOST_SAMPLES).to_dict("records")
    ]
    return Samples("One adapter's first sampled answer under each name.", samples)


def _bills(ratings: pd.DataFrame) -> list[Bill]:
    paid = ratings[ratings["input_tokens"] > 0].drop_duplicates("answer")  # equal answers were bought once
    sums = (paid[column].sum() for column in ("input_tokens", "output_tokens", "dollars"))
    return [Bill("sampled answers", len(paid), *sums)] if len(paid) else []
