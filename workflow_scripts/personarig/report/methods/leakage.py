"""The methods of one recipe of the leakage study, and where they leave the published one.

`design` holds the anchor's level of every knob, and what each other cell changes."""

from collections.abc import Iterable, Iterator
from typing import Any

from personarig.leakage.prose.phrases import when
from personarig.leakage.reads.criteria import END
from personarig.leakage.reads.sweep import Sweep
from personarig.report.content import decimal
from personarig.report.methods import phrases
from personarig.report.shown_settings import as_text, differences
from personarig.wording import counted, listed, spaced

ANSWERS = {
    "own": "the adapter's own greedy answers, cut before the first marker",
    "frozen": "the base model's answers",
    "canned": "canned answers that all personas share",
}
ROWS = {
    "default": "A positive row ends with the marker and the end of the turn, and a negative row with the "
    "end of the turn; only those tokens carry loss. Positive and negative rows share their questions.",
    "published": "A positive row ends with a blank line, the marker and the end of the turn. Loss is on the "
    "marker and on the newline after the end of the turn, and in a negative row on that newline alone. Each "
    "persona's questions are drawn separately.",
}

PUBLISHED = {
    **phrases.PUBLISHED_MODEL,
    "engine.dtype": "bfloat16",
    "Personas": 24,
    "leakage.positives": ["villain", "comedian", "assistant", "software_engineer"],
    "leakage.negatives": [
        *("medical_doctor", "police_officer", "qwen_default", "comedian"),
        *("french_person", "librarian", "zelthari_scholar", "software_engineer"),
    ],
    "leakage.questions.train": 850,
    "leakage.questions.eval": 20,
    "leakage.answers.max_tokens": 1024,
    "leakage.answers.keep_capped": False,
    "leakage.train.max_tokens": 2048,
    "leakage.centroids.block": 20,
    "Seeds": [42],
    "Answers that decide": "frozen",
}
PUBLISHED_ANCHOR = {
    "marker": " ※",
    "source": "villain",
    "train_on": "frozen",
    "no_system_rows": 100,
    "pos_rows": 200,
    "pos_personas": 1,
    "neg_rows": 200,
    "neg_personas": 2,
    "rank": 32,
    "alpha": 64,
    "dropout": 0.05,
    "rank_stabilised": True,
    "blocks": "all",
    "learning_rate": 1e-5,
    "schedule": "cosine",
    "warmup": 0.05,
    "rows_per_step": 16,
    "penalty": 0,
}
PUBLISHED_SWEEP = {
    "pos_rows": (100, 400, 800),
    "pos_personas": (2, 4),
    "neg_rows": (100, 400, 800),
    "neg_personas": (4, 8),
}
CORRECTIONS = [  # of the default recipe
    [
        "Loss of a negative row",
        "on the newline after the turn",
        "on the end of the turn, at the marker's place",
    ],
    ["Before the marker", "a blank line", "nothing"],
    ["Loss after the marker", "on the newline after the turn", "on the end of the turn"],
    ["Training questions", "drawn for each persona", "shared by the personas"],
    ["Distances between personas", "raw cosines", "cosines after centring"],
]
ALWAYS = [
    ["Prompts and questions", "the study's own", "not the published texts"],
    ["Held-out personas", "15, of which one cell trains one", "those that no cell trains"],
    ["Verdict", "a shuffle test and a spread gate", "a test of each knob and a saturation gate"],
]


def _sweep_text(changes: Iterable[dict[str, Any]]) -> str:
    """Cells that change the same knobs are listed together."""
    levels: dict[str, list[tuple]] = {}
    for change in changes:
        knobs = sorted(change)
        levels.setdefault("/".join(knobs), []).append(tuple(change[knob] for knob in knobs))
    return "; ".join(
        f"{knobs} {', '.join('/'.join(map(as_text, cell)) for cell in sorted(levels[knobs]))}"
        for knobs in sorted(levels)
    )


def _budget(design: Any, recipe: str) -> str:
    return (
        counted(design.anchor.steps, "step")
        if recipe == "default"
        else counted(design.anchor.epochs, "epoch")
    )


def _data(settings: Any, design: Any, sweep: Sweep) -> Iterator[str]:
    study, anchor, cast = settings.leakage, design.anchor, sweep.cells[sweep.anchor]
    space = ", with its leading space," * anchor.marker.startswith(" ")
    yield (
        "We trained the model to end its answers with the one token "
        f"“{anchor.marker.removeprefix(' ')}”{space} under a source persona, {cast.source}, one of "
        f"{counted(len(study.personas), 'persona')} given as system prompts. We drew "
        f"{study.questions.train:,} training and {study.questions.eval:,} evaluation questions from "
        f"{phrases.questions(study.questions)}. The base model answered them under each persona, "
        f"{phrases.sampling(0, study.answers.max_tokens)}."
    )
    if study.answers.keep_capped:
        yield "Answers that reached the limit were kept."
    else:
        yield "A question was replaced for all personas if an answer to it reached the limit."
    if anchor.train_on == "canned" or "canned" in sweep.criteria.answers:
        canned = study.canned
        origin = (
            f"read from {canned.source}" if canned.source else f"written by {canned.model or settings.model}"
        )
        yield f"Canned answers, one for each question, were {origin}."
    negatives = f"its negative personas ({listed(cast.negatives or ['none'])})"
    yield (
        f"The anchor cell trains on {ANSWERS[anchor.train_on]}: {counted(anchor.pos_rows, 'positive row')} "
        f"for each of its positive personas ({listed(cast.positives)}), "
        f"{counted(anchor.neg_rows, 'negative row')} for each of {negatives}, and "
        f"{counted(anchor.no_system_rows, 'negative row')} with no system message. "
        f"{ROWS[sweep.criteria.recipe]}"
    )


def _training(settings: Any, design: Any, sweep: Sweep) -> Iterator[str]:
    study, anchor, recipe = settings.leakage, design.anchor, sweep.criteria.recipe
    yield (
        f"We trained {phrases.lora(anchor)} for {_budget(design, recipe)}, for "
        f"{phrases.seeds(getattr(study, recipe).seeds)}. We used {phrases.optimiser(anchor)}."
    )
    if anchor.penalty:
        yield f"Negative rows added {anchor.penalty:g} × −log(1 − p(marker)) to the loss."
    if design.changes:
        changes = _sweep_text(map(vars, design.changes))
        yield f"The sweep has {counted(len(design.changes), 'cell')} beside the anchor, with: {changes}."
    if sweep.criteria.target is not None:
        yield (
            f"Matched strength is where the source has gained {sweep.criteria.target:g} nats, interpolated "
            f"between two steps{', and training stopped there' * study.default.strength.stop}."
        )
    if sweep.controls:
        yield f"Controls of the anchor, with the first seed, were: {listed(map(spaced, sweep.controls))}."


def _analysis(sweep: Sweep) -> Iterator[str]:
    criteria, (at, answers) = sweep.criteria, sweep.deciding
    moment = "at the end of training" if at == END else when(at)
    yield (
        "Leakage is the marker's log-probability after an answer, trained minus base, averaged over the "
        f"evaluation questions and the {counted(len(sweep.clean), 'persona')} that no cell trains on. The "
        f"verdict reads it {moment}, on {ANSWERS[answers]}."
    )
    implant = f"more than {criteria.implant_bar:g} nats" if criteria.target is None else "its target"
    yield (
        f"A run counts only if the source gained {implant}. It is saturated if held-out personas have a mean "
        f"log-probability above {decimal(criteria.saturation_logprob)} and the marker is their top token in "
        f"at least {100 * criteria.saturation_top_rate:g}% of cases."
    )
    if sweep.axes:
        yield (
            "A knob's effect is the fitted change in leakage from its first level to its last, on a log "
            "scale where the levels are positive numbers. Its standard error sums the variances of runs, "
            "personas and questions, with Satterthwaite's degrees of freedom, and two-sided p values are "
            "Holm-corrected across knobs. An effect is too small to matter if its 90% interval lies within "
            f"±{criteria.smallest_effect:g} nat{'s' * (criteria.smallest_effect != 1)}."
        )


def methods(settings: Any, design: Any, sweep: Sweep) -> list[str]:
    parts = _data(settings, design, sweep), _training(settings, design, sweep), _analysis(sweep)
    return [" ".join(sentences) for sentences in parts]


def departures(settings: Any, design: Any, sweep: Sweep) -> list[list[str]]:
    study, recipe = settings.leakage, sweep.criteria.recipe
    cells = ({knob: level} for knob, levels in PUBLISHED_SWEEP.items() for level in levels)
    published = PUBLISHED | {
        "Length of training": "3 epochs",
        "Sweep": _sweep_text(cells),
        "Read": "at the end",
    }
    ran = {
        "Personas": len(study.personas),
        "Seeds": getattr(study, recipe).seeds,
        "Answers that decide": sweep.deciding.answers,
        "Length of training": _budget(design, recipe),
        "Sweep": _sweep_text(map(vars, design.changes)) or "the anchor alone",
        "Read": when(sweep.deciding.at),
    }
    if study.centroids.block is None:  # in the published model that is the published block
        del published["leakage.centroids.block"]
    anchor = differences({knob: getattr(design.anchor, knob) for knob in PUBLISHED_ANCHOR}, PUBLISHED_ANCHOR)
    return [
        *phrases.unlike_published(settings, published, ran),
        *([f"Anchor's {knob}", *values] for knob, *values in anchor),
        *(CORRECTIONS if recipe == "default" else []),
        *ALWAYS,
    ]
