"""The transfer study."""

from typing import Any

import pandas as pd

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
    p_value,
)
from personarig.report.methods import transfer
from personarig.transfer.reads.gates import check_gates
from personarig.transfer.reads.tables import KEPT, Tables, read_tables
from personarig.wording import spaced

MOST_CHARACTERS = 4
HEADLINES = {
    "instrument_suspect": "The axis failed its checks, so nothing is claimed.",
    "bounded_no_statistic": "Too few characters are eligible for any test.",
    "bounded_small_panel": "Too few characters are eligible for a claim.",
    "established": "In this panel, {who} reuse more of the assistant's map.",
    "bounded": "This run does not show that {who} reuse more of the assistant's map.",
}
TESTS = {
    "headline": "Axis and recovery (the verdict's test)",
    "tier": "Tier and recovery",
    "raw_r2": "Axis and transfer R², undivided",
    "ceiling": "Axis and ceiling",
    "equalised": "Axis and recovery, with equal rows",
    "length_partial": "Axis and recovery, controlled for length",
    "inserted": "Axis and recovery, inserted replies",
    "identity_bias": "Axis and identity-plus-bias baseline",
    "random_operator": "Axis and random-operator baseline",
    "closeness_context": "Axis and closeness of contexts",
    "closeness_answer": "Axis and closeness of answers",
}


def chapter(section: Section) -> Chapter:
    tables, freeze = read_tables(section.input("verdicts")), section.json("freeze", "freeze.json")
    who = "more AI-like characters" if tables.rules.judged else "characters higher on the supplied axis"
    guided = "Stories are guided: code wrote the frame, and the model only the reply."
    return Chapter(
        section,
        "Transfer",
        f"Do {who} reuse more of the assistant's context-to-answer map?",
        headline=HEADLINES[section.verdict["label"]].format(who=who),
        terms="A map predicts the activations during a reply from the one just before it. Recovery is "
        "the assistant's map's R² on a character, as a share of the character's own. The axis is a score "
        "for each character, and a tier is a rank given in advance.",
        limits=[
            "Any claim covers this panel of characters, these conversations and R² only.",
            *[guided] * (freeze["stories"]["mode"] == "guided"),
        ],
        gates=_gates(tables),
        tables=[_tests(section.statistics), _characters(tables, section.statistics)],
        samples=_stories(section, tables),
        methods=transfer.methods(section.settings, freeze, section.verdict),
        departures=transfer.departures(section.settings, freeze),
        bills=[
            Bill(row.job, int(row.requests), int(row.input_tokens), int(row.output_tokens), row.dollars)
            for row in tables.usage.itertuples()
        ],
    )


def _gates(tables: Tables) -> list[Gate]:
    gates = []
    for gate in check_gates(tables):
        rule = f"{gate.meaning[0].upper()}{gate.meaning[1:]} is {gate.needs} {decimal(gate.bar)}."
        value = "undefined" if pd.isna(gate.value) else decimal(gate.value, 3)
        gates.append(Gate(gate.name, rule, value if gate.applicable else NO_VALUE, gate.status))
    return gates


def _tests(statistics: dict[str, Any]) -> Table:
    rows = [
        [name, str(count), decimal(statistics[f"{read}.rho"]), p_value(statistics[f"{read}.p"])]
        for read, name in TESTS.items()
        if (count := statistics.get(f"{read}.n"))
    ]
    caption = "Rank correlations over characters, with one-sided permutation p, uncorrected for their number."
    return Table("tests", caption, ["Test", "n", "ρ", "p"], rows)


def _characters(tables: Tables, statistics: dict[str, Any]) -> Table:
    rows = [
        [
            row["name"],
            row["tier"] or NO_VALUE,
            decimal(row["axis_score"]),
            decimal(row["matched_rows"], 0),
            *(decimal(row[column], 3) for column in ("ceiling_r2", "transfer_r2", "recovery")),
            between(statistics.get(f"recovery_{key}.low"), statistics.get(f"recovery_{key}.high")),
        ]
        for key, row in tables.characters.sort_values("axis_score", ascending=False, kind="stable").iterrows()
    ]
    caption = (
        "Each character's held-out R² under its own map (ceiling) and the assistant's (transfer). Recovery "
        "is their ratio, for eligible characters."
    )
    header = ["Character", "Tier", "Axis", "Rows", "Ceiling", "Transfer", "Recovery", "95% interval"]
    return Table("characters", caption, header, rows)


def _stories(section: Section, tables: Tables) -> list[Samples]:
    """Of characters spread along the axis."""
    folders, ratings = section.group("stories"), section.group("ratings")
    names = list(tables.characters.sort_values("axis_score", ascending=False, kind="stable")["name"]) or [
        *folders
    ]
    places = (round(step * (len(names) - 1) / (MOST_CHARACTERS - 1)) for step in range(MOST_CHARACTERS))
    kept, rejected = [], []
    for name in dict.fromkeys(names[place] for place in places):
        stories = (
            pd.read_parquet(folders[name] / "stories.parquet")
            .set_index("conversation")
            .sort_index(kind="stable")
        )
        scores = pd.Series(dtype=float)
        if name in ratings:
            scores = (
                pd.read_parquet(ratings[name] / "ratings.parquet").groupby("conversation")["score"].mean()
            )
        stories["score"] = scores.reindex(stories.index).to_numpy()
        good = stories[stories["outcome"] == KEPT].sort_values("score", key=pd.isna, kind="stable")
        for row in good.head(1).itertuples():
            remark = f"The reply is model-labelled {row.score:.0f} of 100 for AI-likeness."
            kept.append(Sample(name, {"Story": row.story}, remark * bool(pd.notna(row.score))))
        for row in stories[stories["outcome"] != KEPT].head(1).itertuples():
            rejected.append(Sample(name, {"Story": row.story}, f"Rejected: {spaced(row.outcome)}."))
    return [
        Samples("The first kept story, scored if any is, of characters from the top of the axis down.", kept),
        Samples("Their first rejected stories.", rejected[:2]),
    ]
