"""The cells of the register experiment."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig import work
from personarig.engine.origin import ADAPTER_FILES
from personarig.errors import UserError
from personarig.judges import prices
from personarig.judges.graph import judged
from personarig.personas.register.form import REGISTER
from personarig.store.graph import Cell, grouped

if TYPE_CHECKING:
    from personarig.settings import Settings

CODE, SECTION, FOLDER = "personarig.personas.register", "personas.experiment", "personas/register"
MODEL = ["model", "engine.dtype"]


def _own(*names: str) -> list[str]:
    return [f"{SECTION}.{name}" for name in names]


def cells(settings: Settings, dataset: Cell) -> list[Cell]:
    experiment = settings.personas.experiment
    if not experiment.enabled:
        return []
    _check_unseen_name(settings)
    rows = {seed: _rows(dataset, seed) for seed in experiment.seeds}
    questions = Cell(
        "register_questions",
        f"{CODE}.questions:register_questions",
        reads=["personas.costume", *_own("validation_pairs", "unseen_name")],
        inputs={"dataset": dataset, **grouped("rows", {cell.name: cell for cell in rows.values()})},
        show=FOLDER,
    )
    arms = ["trained", "control"] if len(settings.personas.cast) > 1 else ["trained"]  # or nothing to shuffle
    trainings = [_adapter(settings, arm, seed, rows[seed], questions) for arm in arms for seed in rows]
    adapters = {cell.name: cell for cell in trainings}
    scores = {
        cell.name: cell for cell in (_scores(settings, questions, adapter) for adapter in (None, *trainings))
    }
    judging = _judging(settings, scores) if experiment.samples.enabled else []
    verdicts = Cell(
        "personas_verdicts",
        f"{CODE}.verdicts:register_verdicts",
        "register",
        reads=_own("analysis"),
        inputs={"questions": questions}
        | grouped("training", adapters)
        | grouped("scores", scores)
        | grouped("ratings", {cell.name: cell for cell in judging if cell.stage == "judge_register"}),
        uses={"training": ["training.json"]},
        show=FOLDER,
    )
    figures = Cell(
        "personas_figures",
        f"{CODE}.figures:register_figures",
        "register",
        inputs={"verdicts": verdicts},
        show=f"{FOLDER}/figures",
    )
    return [*rows.values(), questions, *trainings, *scores.values(), *judging, verdicts, figures]


def _check_unseen_name(settings: Settings) -> None:
    name, study = settings.personas.experiment.unseen_name, settings.personas
    known = {one.name: f"the persona {one.name}" for one in study.cast}
    known |= {study.costume: "the costume word", "plain": "'plain', which stands for no name"}
    for word, what in known.items():
        if name.lower().startswith(word.lower()) or word.lower().startswith(name.lower()):
            raise UserError(f"{SECTION}.unseen_name: {name} cannot be told from {what}. Choose another name.")


def _rows(dataset: Cell, seed: int) -> Cell:
    return Cell(
        "register_rows",
        f"{CODE}.rows:register_rows",
        f"seed{seed}",
        reads=_own("max_rows"),
        values={"seed": seed},
        inputs={"dataset": dataset},
        show=f"{FOLDER}/rows/seed{seed}",
    )


def _adapter(settings: Settings, arm: str, seed: int, rows: Cell, questions: Cell) -> Cell:
    spec = settings.personas.experiment
    return Cell(
        "train_register",
        f"{CODE}.train:train_register",
        f"{arm}_seed{seed}",
        reads=[*MODEL, *_own("epochs", "lora", "train")],
        values={"arm": arm, "seed": seed},
        inputs={"rows": rows},
        after=[questions],  # nothing is trained that could not be scored
        gpu=True,
        work=work.training(spec.max_rows * spec.epochs, spec.train.max_tokens, spec.lora.rank),
        show=f"{FOLDER}/models/{arm}_seed{seed}",
    )


def _asked(settings: Settings, pairs: int) -> int:
    """The questions for one model: so many pairs of each domain, under every name and none."""
    study = settings.personas
    domains = {domain for persona in study.cast for domain in persona.costume_in}
    return len(domains) * (len(study.cast) + 2) * min(pairs, study.experiment.validation_pairs)


def _scores(settings: Settings, questions: Cell, adapter: Cell | None) -> Cell:
    spec = settings.personas.experiment
    return Cell(
        "score_register",
        f"{CODE}.score:score_register",
        adapter.name if adapter else "base",
        reads=[*MODEL, *_own("train.max_tokens")],
        values=adapter.values if adapter else {"arm": "base", "seed": None},
        inputs={"questions": questions} | ({"adapter": adapter} if adapter else {}),
        uses={"questions": ["questions.parquet"], "adapter": ADAPTER_FILES},
        gpu=True,
        work=work.reading(2 * _asked(settings, spec.validation_pairs), spec.train.max_tokens),
    )


def _judging(settings: Settings, scores: dict[str, Cell]) -> list[Cell]:
    spec = settings.personas.experiment.samples
    answers = _asked(settings, spec.pairs)
    samples = {
        name: Cell(
            "sample_register",
            f"{CODE}.sample:sample_register",
            name,
            reads=[
                *("model", "engine"),
                *_own("samples.pairs", "samples.max_tokens", "samples.temperature", "samples.seed"),
            ],
            values=scored.values,
            inputs={**scored.inputs, "scored": scored},
            uses=scored.uses,
            gpu=True,
            work=work.generating(answers, spec.max_tokens),
        )
        for name, scored in scores.items()
    }
    reads, judge = ["personas.costume", *_own("samples.rubric")], f"{SECTION}.samples.judge"
    pilot = Cell(
        "pilot_register",
        f"{CODE}.pilot:pilot_register",
        reads=[*reads, *_own("samples.pilot_draws")],
        inputs=grouped("samples", samples),
        show=FOLDER,
    )
    pilot = judged(pilot, settings, judge, lambda: 0.0, spec.pilot_draws)  # the bulk's estimate covers it
    ratings = [
        Cell(
            "judge_register",
            f"{CODE}.judge:judge_register",
            name,
            reads=reads,
            inputs={"samples": sampled},
            after=[pilot],
            show=f"{FOLDER}/models/{name}",
        )
        for name, sampled in samples.items()
    ]
    ratings = [judged(cell, settings, judge, lambda: answers * _price(settings), answers) for cell in ratings]
    return [*samples.values(), pilot, *ratings]


def _price(settings: Settings) -> float:
    """Of judging one answer, as if it reached its limit."""
    samples, claude = settings.personas.experiment.samples, settings.claude.model_dump()
    return prices.per_request(claude, samples.judge, REGISTER, samples.rubric, samples.max_tokens)
