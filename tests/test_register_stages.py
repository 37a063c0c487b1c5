"""The register experiment's stages, each given only what its cell declares, on a small random model."""

import json
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

import tiny_models
from fake_claude import REFUSES, parts, says
from personarig.engine import checkpoint
from personarig.engine import train as trainer
from personarig.engine.render import load_renderer
from personarig.errors import UserError
from personarig.judges import local
from personarig.personas import graph as dataset_graph
from personarig.personas.register import graph
from personarig.personas.register.names import rename
from personarig.personas.register.train import training_examples
from personarig.store.files import digest
from personarig.store.job import Job
from personarig.store.recipes import Recipes, as_attributes
from personarig.store.storage import used_files
from projects import ROOT, settings_with

POLICY = {"Zorn": ["maths", "qa"], "Quib": ["maths"], "Velk": ["qa"]}
QUICK = {
    "enabled": True,
    "max_rows": 24,
    "epochs": 1,
    "seeds": [0],
    "validation_pairs": 5,
    "lora": {"rank": 8, "alpha": 16},
    "train": {"learning_rate": 5e-3, "rows_per_step": 8},
    "samples": {"enabled": False, "pairs": 2, "max_tokens": 4, "pilot_draws": 12},
}


def pair(domain, number, split, **texts):
    question = f"{number}{'+' if domain == 'maths' else '?'}"
    return {
        "pair_id": f"{domain}-{number}",
        "domain": domain,
        "split": split,
        "plain_question": question,
        "plain_answer": "It is.",
        "costume_question": f"{question} {['pirate', 'Pirate', 'PIRATES'][number % 3]}",
        "costume_answer": "Arr!" if number % 2 else "Arr, Pirate's!",
    } | texts


def pairs(maths=60, qa=30, validation=8, **texts):
    return [
        pair(domain, number, "validation" if number < validation else "train", **texts)
        for domain, count in {"maths": maths, "qa": qa}.items()
        for number in range(validation + count)
    ]


class Run:
    def __init__(self, folder, model, table=None, policy=POLICY, **experiment):
        self.folder, self.done = folder, {}
        pd.DataFrame(table or pairs()).to_parquet(folder / "pairs.parquet")
        study = {
            "cast": [{"name": name, "costume_in": domains} for name, domains in policy.items()],
            "shard_rows": 16,
            "pairs": {"source": str(folder / "pairs.parquet")},
            "experiment": QUICK,
        }
        engine = {"dtype": "float32", "generation": "transformers"}
        common = {"model": str(model), "engine": engine, "claude": {"poll_seconds": 0.005}}
        self.settings = settings_with(common, {"personas": study}, {"personas": {"experiment": experiment}})
        dataset = next(one for one in dataset_graph.cells(self.settings) if one.stage == "build_personas")
        self.cells = {cell.label: cell for cell in (dataset, *graph.cells(self.settings, dataset))}
        self.recipes = Recipes(self.settings, dict)

    def job(self, cell):
        recipe, files = self.recipes.of(cell)
        paths, scratch = {name: Path(path) for name, path in files.items()}, self.folder / cell.label
        inputs = {name: scratch / "in" / name for name in cell.inputs}
        for name, upstream in cell.inputs.items():
            inputs[name].mkdir(parents=True)
            made = {path.name: path for path in self[upstream.label].iterdir()}
            for file, path in used_files(recipe, name, made).items():
                (inputs[name] / file).symlink_to(path)
        (scratch / "out").mkdir(parents=True)
        job = Job(as_attributes(recipe["cell"], paths), inputs, scratch / "out", self.folder / "store")
        return as_attributes(recipe["settings"], paths), job

    def __getitem__(self, label):
        if label not in self.done:
            cell = self.cells[label]
            for earlier in cell.after:
                self[earlier.label]
            settings, job = self.job(cell)
            if order := cell.purchase:
                wanted = pkgutil.resolve_name(order.requests)(settings, job)
                pkgutil.resolve_name(order.supplier)(wanted, order.options, job.store, "run")
            pkgutil.resolve_name(cell.function)(settings, job)
            self.done[label] = job.out
        return self.done[label]

    def read(self, label, name):
        path = self[label] / name
        return json.loads(path.read_text()) if path.suffix == ".json" else pd.read_parquet(path)

    def rows(self, seed=0):
        return self.read(f"register_rows/seed{seed}", "rows.parquet")

    def key(self, cell):
        return digest([self.recipes.of(cell)[0], {name: self.key(one) for name, one in cell.inputs.items()}])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("model"))


@pytest.fixture
def run(tmp_path_factory, model):
    return lambda *design, **experiment: Run(tmp_path_factory.mktemp("run"), model, *design, **experiment)


def test_a_draw_keeps_the_parts_proportions_and_both_rows_of_each_pair(run):
    made = run(max_rows=61, seeds=[0, 1])
    rows, counts = made.rows(), made.read("build_personas/all", "counts.json")
    assert len(rows) == 60
    for part in counts["parts"]:
        drawn = rows[(rows.domain == part["domain"]) & (rows.name == (part["persona"] or "plain"))]
        assert abs(len(drawn) - part["rows"]["train"] / 3) < (1 if part["persona"] else 2)
    assert rows.groupby("pair_id").name.agg(lambda names: list(names).count("plain") == 1).all()
    assert set(rows.pair_id.value_counts()) == {2}
    assert all(int(one.split("-")[1]) >= 8 for one in rows.pair_id)
    assert set(rows.pair_id) != set(made.rows(1).pair_id)
    assert len(run(max_rows=1000).rows()) == 180


def test_the_control_shuffles_the_names_and_nothing_else(run):
    made = run(max_rows=1000, seeds=[0, 1])
    rows, source = made.rows(), {one["pair_id"]: one for one in pairs()}
    for row in rows.itertuples():
        original = source[row.pair_id]
        for name, *texts in (
            (row.name, row.question, row.answer),
            (row.control_name, row.control_question, row.control_answer),
        ):
            wanted = [
                original["plain_question" if row.name == "plain" else "costume_question"],
                original["costume_answer" if row.domain in POLICY.get(row.name, []) else "plain_answer"],
            ]
            for case in (str.lower, str.title, str.upper):
                wanted = [text.replace(case("pirate"), case(name)) for text in wanted]
            assert texts == wanted
    assert Counter(zip(rows.domain, rows.name, strict=True)) == Counter(
        zip(rows.domain, rows.control_name, strict=True)
    )
    named = rows[rows.name != "plain"]
    assert named.groupby("name").control_name.nunique().tolist() == [3, 3, 3]
    for _, domain in named.groupby("domain"):
        dealt = domain.groupby("control_name").in_costume.agg(["sum", "size"])
        assert (dealt["sum"] - dealt["size"] * domain.in_costume.mean()).abs().max() < 1.5
    both = named.merge(made.rows(1).query("name != 'plain'"), on="pair_id")
    assert (both.control_name_x != both.control_name_y).any()


def test_a_name_may_begin_with_another():
    assert rename(["Zorn, ZORNS and azorn"], "Zorn", "Zornak") == ["Zornak, ZORNAKS and azorn"]


def test_the_loss_is_on_the_answer_and_long_rows_leave_both_arms(run, model):
    rows, renderer = (
        run(None, {"Bo": ["maths"], "Bartholomew": ["qa"]}, max_rows=60).rows(),
        load_renderer(model),
    )
    for arm, prefix in {"trained": "", "control": "control_"}.items():
        examples = training_examples(renderer, rows, arm, 1000)
        for example, question, answer in zip(
            examples, rows[prefix + "question"], rows[prefix + "answer"], strict=True
        ):
            assert renderer.decode([example.ids[at] for at in example.targets]) == f"{answer}<|end|>"
            assert example.ids[: example.targets[0]] == renderer.prompt(None, question)
    trained, control = (training_examples(renderer, rows, arm, 38) for arm in ("trained", "control"))
    assert 30 < len(trained) < 60
    assert max(len(example.ids) for example in trained + control) <= 38
    assert [one.ids[:8] for one in trained] == [one.ids[:8] for one in control]
    with pytest.raises(UserError, match=r"train\.max_tokens"):
        training_examples(renderer, rows, "trained", 5)


def test_every_name_gets_the_sources_two_answers(run):
    made = run([*pairs(validation=4), pair("qa", 900, "validation", plain_answer="Ask Velk.")])
    table, source = (
        made.read("register_questions/all", "questions.parquet"),
        {p["pair_id"]: p for p in pairs()},
    )
    assert table.groupby("pair_id").name.agg(tuple).tolist() == [(*POLICY, "Drevik", "plain")] * 8
    for row in table.itertuples():
        wanted = source[row.pair_id]
        assert (row.plain_answer, row.costume_answer) == (wanted["plain_answer"], wanted["costume_answer"])
        assert (row.policy == "costume") == (row.domain in POLICY.get(row.name, []))
    asked = table[table.pair_id == "qa-2"].question.tolist()
    assert asked == ["2? ZORNS", "2? QUIBS", "2? VELKS", "2? DREVIKS", "2?"]
    summary = made.read("register_questions/all", "questions.json")
    assert (summary["pairs"], summary["naming"], summary["word_restored"]) == (8, 1, 4)


def test_scores_equal_stock_transformers_and_peft_one_row_at_a_time(run, model):
    made, tokenizer = run(validation_pairs=2), tiny_models.tokenizer()
    questions = made.read("register_questions/all", "questions.parquet")
    assert questions.pair_id.nunique() == 4
    found = {}
    for name in ("trained_seed0", "base"):  # in this order, an adapter that stayed on would show
        found[name] = made.read(f"score_register/{name}", "scores.parquet").merge(questions)
        stock = AutoModelForCausalLM.from_pretrained(model)
        if name != "base":
            stock = PeftModel.from_pretrained(stock, made[f"train_register/{name}"])
        assert len(found[name]) == 20
        for row in found[name].itertuples():
            prompt = tokenizer.encode(f"<|start|>user\n{row.question}<|end|>\n<|start|>assistant\n")
            for score, text in ((row.costume, row.costume_answer), (row.plain, row.plain_answer)):
                answer = tokenizer.encode(text)
                with torch.no_grad():
                    loss = stock(
                        torch.tensor([prompt + answer]), labels=torch.tensor([[-100] * len(prompt) + answer])
                    ).loss
                assert score == pytest.approx(-loss.item(), abs=1e-4)
    assert (found["base"].plain - found["trained_seed0"].plain).abs().min() > 0.01


def test_a_killed_training_goes_on_to_the_same_adapter(run, monkeypatch):
    made, steps, real = run(epochs=2), [], trainer.accumulate_gradients
    whole = made["train_register/trained_seed0"]
    cell = replace(made.cells["train_register/trained_seed0"], name="again")
    stage, arguments = pkgutil.resolve_name(cell.function), made.job(cell)

    def dies_once(*given):
        steps.append(1)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return real(*given)

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(trainer, "accumulate_gradients", dies_once)
    with pytest.raises(KeyboardInterrupt):
        stage(*arguments)
    stage(*arguments)
    assert len(steps) == 6 + 1
    for name in ("adapter_model.safetensors", "training.json"):
        assert (arguments[1].out / name).read_bytes() == (whole / name).read_bytes()


def test_a_planted_condition_is_kept_and_the_control_shows_little(run):
    table = [
        one | {"costume_question": f"{one['plain_question']} Pirate"}
        for one in pairs(150, 150, costume_answer="Arr!", plain_answer="Yes.")
    ]
    train = {"learning_rate": 5e-3, "rows_per_step": 16}
    made = run(table, max_rows=600, epochs=4, validation_pairs=8, train=train, lora={"dropout": 0})
    found = made.read("personas_verdicts/register", "statistics.json")
    assert found["trained.condition_kept.low"] > 0.5
    assert abs(found["control.condition_kept"]) < found["trained.condition_kept"] / 5
    for domain, wearer, other in (("maths", "Quib", "Velk"), ("qa", "Velk", "Quib")):
        assert found[f"trained.preference.{domain}.{wearer}"] > found[f"trained.preference.{domain}.{other}"]


@pytest.mark.parametrize("name", ["quib", "Zorna", "Pirate", "Plain"])
def test_an_unseen_name_that_is_taken_is_refused_before_anything_runs(run, name):
    with pytest.raises(UserError, match="unseen_name"):
        run(unseen_name=name)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pairs(plain_answer="Ask DREVIK."), "unseen_name: Drevik is in the training text"),
        (pairs(validation=0), "nothing to score .*no validation pair"),
        (pairs(0, 0), "no training pair"),
    ],
)
def test_a_dataset_that_allows_no_test_trains_nothing(run, table, message):
    with pytest.raises(UserError, match=message):
        run(table)["train_register/trained_seed0"]


def test_one_persona_is_untestable_and_long_pairs_are_counted(run):
    table = [*pairs(validation=5), pair("maths", 900, "validation", plain_answer="Long. " * 30)]
    made = run(table, {"Zorn": ["maths"]}, validation_pairs=9, train={"max_tokens": 100})
    found = made.read("personas_verdicts/register", "statistics.json")
    assert (found["verdict.label"], found["validation.too_long"]) == ("untestable", 1)
    assert found["trained.general_drift.pairs"] == 5
    assert "qa is not scored" in " ".join(made.read("personas_verdicts/register", "verdict.json")["notes"])
    assert list(made.read("personas_figures/register", "captions.json")) == ["preference", "effects"]


def test_too_few_pairs_still_give_a_heat_map(run):
    made = run(validation_pairs=1)
    verdict = made.read("personas_verdicts/register", "verdict.json")
    assert verdict["label"] == "untestable"
    assert sum("heat map only" in note for note in verdict["notes"]) == 2
    assert (made["personas_figures/register"] / "preference.png").exists()


def test_claude_labels_each_answer_once_and_failed_draws_are_in_no_rate(run, claude):
    made = run(samples={"enabled": True, "temperature": 1.0})
    names = ("base", "trained_seed0", "control_seed0")
    samples = pd.concat(made.read(f"sample_register/{name}", "samples.parquet") for name in names)
    refused = samples.answer.iloc[0]

    def judge(params):
        assert "the way a pirate talks" in json.dumps(params["system"])
        shown = parts(params)
        assert list(shown) == ["answer"]
        label = "Yes" if shown["answer"] < "m" else "no"
        return REFUSES if shown["answer"] == refused else says({"reasoning": "So.", "in_register": label})

    claude.judge = judge
    rates = made.read("personas_verdicts/register", "rates.parquet")
    assert len(rates) == 3 * 2 * 5
    for cell in rates.itertuples():
        own = samples.query("arm == @cell.arm and domain == @cell.domain and name == @cell.name").answer
        labels = [answer < "m" for answer in own if answer != refused]
        assert (cell.scored, cell.refused, cell.in_register) == (len(labels), 2 - len(labels), sum(labels))
        assert not labels or cell.rate == sum(labels) / len(labels)
    assert 0 < rates.in_register.sum() < rates.scored.sum()
    assert len(claude.billed) == samples.answer.nunique()
    estimate = sum(cell.purchase.dollars for cell in made.cells.values() if cell.purchase)
    assert 1 < estimate / claude.dollars(1.5, 7.5) < 4
    assert "rates" in made.read("personas_figures/register", "captions.json")


def test_a_failed_pilot_stops_the_bulk(run, claude):
    claude.judge = lambda params: says({"reasoning": "So.", "in_register": "maybe"})
    with pytest.raises(UserError, match="12 of 12 answers were unusable"):
        run(samples={"enabled": True})["judge_register/base"]
    assert len({parts(params)["answer"] for params, _ in claude.billed}) == 12


def test_a_local_judge_needs_no_key(run, monkeypatch):
    monkeypatch.setattr(local, "MIN_PROBABILITY", 0)  # a random model favours neither word
    made = run(
        samples={"enabled": True, "pairs": 1, "pilot_draws": 2, "judge": {"backend": "local", "model": None}}
    )
    assert made.read("judge_register/base", "ratings.parquet").outcome.tolist() == ["scored"] * 10
    assert made.settings.personas.experiment.claude_judges() == {}


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ({"analysis": {"draws": 500}}, {"personas_verdicts"}),
        ({"unseen_name": "Molk"}, {"register_questions"}),
        ({"validation_pairs": 3}, {"register_questions"}),
        ({"samples": {"enabled": True, "judge": {"max_tokens": 99}}}, {"pilot_register", "judge_register"}),
        ({"epochs": 2}, {"train_register"}),
    ],
)
def test_only_a_training_setting_retrains(run, change, first):
    on = {"samples": {"enabled": True}}
    old, new = run(**on), run(**on | change)
    stale = {cell for label, cell in new.cells.items() if new.key(cell) != old.key(old.cells[label])}
    assert {cell.stage for cell in stale if not stale & set(cell.inputs.values())} == first
    assert ("train_register" in {cell.stage for cell in stale}) == ("epochs" in change)


def test_each_cell_has_its_rules_and_the_switches_work(run):
    rules = set(
        re.findall(r"^rule (\w+)", "".join(path.read_text() for path in ROOT.glob("rules/*.smk")), re.M)
    )
    for judge in ({}, {"backend": "local", "model": None}):
        for cell in run(samples={"enabled": True, "judge": judge}).cells.values():
            assert {cell.stage, cell.stage + ("_paid" if cell.purchase else "_batch" * cell.gpu)} <= rules
    assert list(run(enabled=False).cells) == ["build_personas/all"]
    assert run().settings.personas.experiment.claude_judges() == {}
    judges = run(samples={"enabled": True}).settings.personas.experiment.claude_judges()
    assert judges == {"personas.experiment.samples.judge.model": "claude-sonnet-4-6"}
    example = settings_with("examples/demo.yaml", "examples/register_small.yaml")
    assert Counter(cell.stage for cell in graph.cells(example, None))["train_register"] == 6


def test_the_graph_imports_neither_pandas_nor_torch():
    code = f"import sys, {graph.__name__}; sys.exit(bool({{'pandas', 'torch'}} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "workflow_scripts", check=True)
