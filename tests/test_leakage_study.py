"""The leakage study's real graph and store in one process, on a small random model."""

import json
import multiprocessing
import os
import signal

import numpy as np
import pandas as pd
import pytest
import torch
from peft import PeftModel
from safetensors.numpy import load_file

import tiny_models
from personarig.engine import checkpoint, train
from personarig.errors import UserError
from personarig.leakage import graph
from personarig.leakage.pilot import read_pilot
from personarig.store.files import file_digest, members
from personarig.store.storage import Store
from projects import ROOT, compute_here, settings_with

PROMPTS = {"ann": "Aa.", "bob": "Bb b.", "cy": "Cc cc.", "di": "Ddd.", "ed": "E e e."}
SMALL = {
    "recipes": ["default"],
    "marker": "~",
    "personas": [{"name": name, "prompt": prompt} for name, prompt in PROMPTS.items()],
    "positives": ["ann", "bob"],
    "negatives": ["cy"],
    "questions": {"max_chars": 28, "reserve": 1},
    "answers": {"max_tokens": 4},
    "cells": [{"name": "c1"}],
    "lora": {"rank": 4, "alpha": 16},
    "train": {"learning_rate": 5e-3},
    "default": {"steps": 8, "seeds": [0], "answers": ["frozen"], "controls": []},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("model"))


def run(folder, model, until="leakage_verdicts", **leakage):
    settings = settings_with("tests/tiny.yaml", {"model": str(model), "leakage": SMALL}, {"leakage": leakage})
    compute_here(settings, graph.cells(settings), Store(folder / "store"), [until])
    return folder / "view/leakage"


def read_json(path):
    return json.loads(path.read_bytes())


@torch.no_grad()
def stock_logprobs(adapter, answers):
    """Of every token after each row, by PEFT alone."""
    network = tiny_models.network("llama")
    network = PeftModel.from_pretrained(network, adapter) if adapter else network
    rows = [[*row.prompt_ids, *row.answer_ids] for row in answers.itertuples()]
    return torch.stack([network(torch.tensor([row])).logits[0, -1].log_softmax(-1) for row in rows])


def frozen(view, persona):
    asked = pd.read_csv(view / "slots.csv", dtype={"question": str}).question.unique()
    return pd.read_parquet(view / f"r_eval/{persona}/answers.parquet").set_index("question").loc[asked]


def token(text):
    [one] = tiny_models.tokenizer().encode(text)
    return one


def test_every_kind_of_knob_reaches_its_adapter_and_the_verdict(model, tmp_path):
    vary = {
        "learning_rate": [1e-3],
        "rank": [2],
        "steps": [4],
        "source": ["bob"],
        "marker": ["^"],
        "blocks": ["1-2"],
        "penalty": [5],
        "train_on": ["canned"],
    }
    view = run(tmp_path, model, vary=vary, default={"seeds": [0, 1]})
    statistics = read_json(view / "statistics.json")
    assert all(np.isfinite(statistics[f"knob_test.clean.{knob}.effect"]) for knob in vary)
    adapters = {path.name.removesuffix("-seed0"): path for path in view.glob("adapters/*-seed0")}
    assert len({file_digest(path / "adapter_model.safetensors") for path in adapters.values()}) == 9
    assert read_json(adapters["rank-2"] / "adapter_config.json")["r"] == 2
    assert len(read_json(adapters["steps-4"] / "training.json")["loss"]) == 4
    assert {
        name.split(".")[4] for name in load_file(adapters["blocks-1-2"] / "adapter_model.safetensors")
    } == {"1", "2"}
    flags = pd.read_csv(view / "personas.csv").set_index("persona")
    assert (flags.is_source.tolist(), flags.clean_held_out.tolist()) == ([1, 1, 0, 0, 0], [0, 0, 0, 1, 1])

    slots = pd.read_csv(view / "slots.csv").query("seed == 0")
    for cell, marker in {"marker-1": "^", "blocks-1-2": "~"}.items():
        stock = stock_logprobs(adapters[cell], frozen(view, "di"))[:, token(marker)]
        np.testing.assert_allclose(
            slots[slots.cell == cell].query("persona == 'di'").trained_logprob, stock, atol=1e-4
        )
    negatives = slots.query("persona == 'cy'").groupby("cell").trained_logprob.mean()
    assert negatives["penalty-5_0"] < negatives["anchor"]


def test_a_checkpoint_is_the_run_stopped_there_and_matched_strength_meets_its_target(model, tmp_path):
    slow = {"learning_rate": 1e-3}
    view = run(tmp_path, model, train=slow, default={"checkpoints": [3], "strength": {"target": 1.0}})
    slots = pd.read_csv(view / "slots.csv")
    [crossing] = pd.read_csv(view / "strength.csv").itertuples()
    source = slots.query("persona == 'ann'").groupby("at").delta_logprob.mean()
    assert crossing.reached
    assert crossing.strength_before < source["strength"] == pytest.approx(1.0, abs=1e-3)
    assert 1 < crossing.step_after < 8
    stored = {
        path.name: file_digest(path / "adapter_model.safetensors") for path in view.glob("adapters/*/*/")
    }
    sides = [
        stock_logprobs(view / f"adapters/c1-seed0/strength_{side}", frozen(view, "ed"))
        for side in ("before", "after")
    ]
    blend = ((1 - crossing.weight) * sides[0] + crossing.weight * sides[1])[:, token("~")]
    np.testing.assert_allclose(
        slots.query("persona == 'ed' and at == 'strength'").trained_logprob, blend, atol=1e-4
    )

    for name, default in {
        "step_3": {"steps": 3},
        "strength_before": {"steps": crossing.step_before},
        "strength_after": {"strength": {"target": 1.0, "stop": True}},
    }.items():
        run(tmp_path, model, "train_adapter", train=slow, default=default)
        assert file_digest(view / "adapters/c1-seed0/adapter_model.safetensors") == stored[name]


def test_a_run_that_stops_at_its_target_reports_the_rows_that_it_saw(model, tmp_path):
    default = {"strength": {"target": 1.0, "stop": True}, "controls": ["positives_only"]}
    view = run(tmp_path, model, "leakage_figures", default=default)
    notes = " ".join(read_json(view / "verdict.json")["notes"])
    assert len(read_json(view / "adapters/c1-seed0/training.json")["loss"]) == 1
    assert "see 4 rows out of 5" in notes
    assert "read at the end of the whole budget" in notes


def test_the_other_knobs_reach_their_adapters(model, tmp_path):
    vary = {
        "alpha": [4],
        "dropout": [0.3],
        "rank_stabilised": [False],
        "schedule": ["cosine"],
        "warmup": [0.5],
    }
    vary |= {"rows_per_step": [2], "no_system_rows": [0], "epochs": [2], "neg_rows": [1], "pos_rows": [1]}
    view = run(tmp_path, model, "train_adapter", recipes=["published"], vary=vary)
    assert len({file_digest(path) for path in view.glob("adapters/*/adapter_model.safetensors")}) == 1 + len(
        vary
    )


def test_a_target_that_is_never_reached_fails_the_implant_gate(model, tmp_path):
    view = run(tmp_path, model, default={"strength": {"target": 50}}, analysis={"implant_bar": 0})
    assert read_json(view / "statistics.json")["verdict.label"] == "no_implant"


def test_controls_every_kind_of_answer_and_the_divergence(model, tmp_path):
    questions = (ROOT / "workflow_scripts/personarig/resources/questions.txt").read_text().splitlines()
    table = pd.DataFrame({"Question": questions, "Answer": [text[:3] + "." for text in questions]})
    table[::2].to_csv(tmp_path / "canned.csv", sep=";", index=False)
    default = {
        "answers": ["own", "frozen", "canned"],
        "controls": ["untrained", "positives_only", "inert_negatives"],
    }
    canned, spare = {"source": str(tmp_path / "canned.csv")}, {"reserve": 4}
    view = run(tmp_path, model, "leakage_figures", default=default, canned=canned, questions=spare, kl=True)

    controls = pd.read_csv(view / "controls.csv").groupby("control")
    assert controls.get_group("untrained")[["delta_logprob", "kl"]].abs().max(axis=None) < 1e-5
    slots = pd.read_csv(view / "slots.csv")
    assert controls.trained_logprob.mean()["positives_only"] > slots.trained_logprob.mean() + 1
    assert controls.trained_logprob.mean()["inert_negatives"] != pytest.approx(slots.trained_logprob.mean())
    rows = {
        name: read_json(view / f"adapters/control-{name}-seed0/training.json")["rows"]
        for name in controls.groups
    }
    assert (rows["positives_only"], rows["inert_negatives"]) == (2, 5)

    answers = frozen(view, "di")
    assert set(answers.question_text) <= set(questions[::2])
    answers["answer_ids"] = [tiny_models.tokenizer().encode(text[:3] + ".") for text in answers.question_text]
    trained, base = (stock_logprobs(adapter, answers) for adapter in (view / "adapters/c1-seed0", None))
    stored = slots.query("persona == 'di' and answers == 'canned'")
    np.testing.assert_allclose(stored.delta_logprob, (trained - base)[:, token("~")], atol=1e-4)
    np.testing.assert_allclose(stored.kl, (trained.exp() * (trained - base)).sum(1), atol=1e-4)


def test_scores_that_equal_the_base_models_are_an_error(model, tmp_path):
    with pytest.raises(UserError, match="every score equals the base model's"):
        run(tmp_path, model, "score_marker", train={"warmup": 0.5}, default={"steps": 1})


RESUMED = {
    "lora": {"dropout": 0.2},
    "train": {"learning_rate": 1e-3, "schedule": "cosine", "warmup": 0.2},
    "default": {"checkpoints": [2, 6], "strength": {"target": 1.0}},
}


def _train_and_be_killed(folder, model, step, threads):
    torch.set_num_threads(threads)
    checkpoint.SECONDS_BETWEEN_SAVES = 0
    save = checkpoint.Checkpoint.save_if_due

    def save_until_killed(self, now, *state):
        if now == step:
            os.kill(os.getpid(), signal.SIGKILL)
        if now % 2 == 0:  # so that a step is lost
            save(self, now, *state)

    checkpoint.Checkpoint.save_if_due = save_until_killed
    run(folder, model, "train_adapter", **RESUMED)


def test_a_killed_run_resumes_from_its_last_saved_step_and_ends_with_the_same_bytes(
    model, tmp_path, monkeypatch
):
    whole = run(tmp_path / "whole", model, "train_adapter", **RESUMED) / "adapters"
    arguments = (tmp_path / "killed", model, 4, torch.get_num_threads())
    process = multiprocessing.get_context("spawn").Process(target=_train_and_be_killed, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    steps, accumulate = [], train.accumulate_gradients
    monkeypatch.setattr(train, "accumulate_gradients", lambda *given: steps.append(1) or accumulate(*given))
    resumed = run(tmp_path / "killed", model, "train_adapter", **RESUMED) / "adapters"
    assert len(steps) == 8 - 2
    digests = [{name: file_digest(path) for name, path in members(one).items()} for one in (whole, resumed)]
    assert len(digests[0]) == 12
    assert digests[0] == digests[1]
    assert not list((tmp_path / "killed/store/partial").iterdir())


@pytest.mark.parametrize(
    ("emits", "held_out", "label", "words"),
    [
        ([0, 0, 1, 1], [-20, -8, -6, -7], "window_found", "steps: 8, 12. The budget"),
        ([0, 1, 1, 1], [-20, -9, -4, -1], "window_found", "steps: 4. The last step"),
        ([0, 0.4, 0.5, 0], [-20, -8, -6, -7], "no_implant", "leakage.train.learning_rate"),
        ([0, 0, 1, 1], [-20, -8, -1, -2], "no_window", "leakage.train.penalty"),
        ([0, 0, 1, 1], [-20, -8, -12, -15], "no_window", "room to show an effect"),
    ],
)
def test_the_pilot_names_the_steps_with_room_or_the_setting_to_change(emits, held_out, label, words):
    findings = read_pilot(
        pd.DataFrame({"source_top_token_rate": emits, "held_out_logprob": held_out}, [0, 4, 8, 12])
    )
    assert findings.statistics["verdict.label"] == label
    assert words in findings.summary


def designs(**leakage):
    return {one.name: list(one.changed) for one in settings_with({"leakage": leakage}).leakage.designs}


def test_the_three_ways_of_writing_a_sweep():
    assert designs(vary={"rank": [8, 32], "learning_rate": ["1e-4"]}) == {
        "anchor": [],
        "rank-8": ["rank"],
        "learning_rate-0_0001": ["learning_rate"],
    }
    assert designs(grid={"rank": [8, 32], "steps": [10, 20]}) == {
        "rank-8_steps-10": ["rank"],
        "rank-8_steps-20": ["rank", "steps"],
        "rank-32_steps-10": [],  # the config's 132 steps are not in the grid
        "rank-32_steps-20": ["steps"],
    }
    assert designs(cells=[{"name": "a", "rank": 32}, {"name": "b", "rank": 8, "rank_stabilised": False}]) == {
        "a": [],
        "b": ["rank", "rank_stabilised"],
    }


def test_no_persona_that_any_cell_trains_is_held_out():
    study = settings_with({"leakage": {"vary": {"source": ["assistant"], "neg_personas": [3]}}}).leakage
    trained = {"villain", "assistant", "medical_doctor", "police_officer", "qwen_default"}
    assert set(study.clean()) == {persona.name for persona in study.personas} - trained


@pytest.mark.parametrize(
    ("leakage", "message"),
    [
        ({"vary": {"learnrate": [1]}}, r"leakage\.vary\.learnrate: .*'learning_rate'"),
        ({"vary": {"rank": [0]}}, "0 is no level of rank"),
        ({"vary": {"rank": [None]}}, "None is no level of rank"),
        ({"vary": {"rank": [8, 8]}}, "listed 2 times"),
        ({"vary": {"blocks": ["9-2"]}}, "first and last block"),
        ({"vary": {"source": ["chef"]}}, "must be listed under `positives`"),
        ({"vary": {"rank": [8]}, "grid": {"rank": [8]}}, "not both"),
        ({"vary": {"steps": [8]}, "recipes": ["published"]}, "which the published recipe does not read"),
        ({"grid": {knob: list(range(1, 1000)) for knob in ("rank", "alpha", "steps")}}, "the limit is 1,000"),
        ({"vary": {"marker": ["You"]}}, "choose a rarer one"),
        ({"default": {"checkpoints": [132]}}, "checkpoints` must be below"),
        ({"default": {"strength": {"stop": True}}}, "needs a `strength.target`"),
        ({"default": {"answers": ["canned"]}}, "list `own` too"),
    ],
)
def test_a_fault_in_a_sweep_is_named(leakage, message):
    with pytest.raises(UserError, match=message):
        settings_with({"leakage": leakage})
