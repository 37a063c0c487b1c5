"""The transfer study's real graph and store in one process, with scripted stories and the fake Claude."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file

import scripted_study
import tiny_models
from fake_claude import REFUSES, FakeClaude, parts, says
from personarig.errors import UserError
from personarig.experiment import SettingsAsJson
from personarig.store.files import write_json
from personarig.store.ledger import Ledger
from personarig.store.plan import Plan
from personarig.store.recipes import Recipes
from personarig.store.storage import Store
from personarig.transfer import forms, graph
from personarig.transfer.maps.activations import Activations
from projects import compute_here, settings_with

NAMES = ["HELIOS", "Gus", "Mort"]


class Study:
    def __init__(self, folder, model):
        self.store, self.model = Store(folder / "store"), model
        self.view = folder / "view/transfer"

    def run(self, until="transfer_verdicts", **transfer):
        settings = settings_with(scripted_study.shrunk(self.model), {"transfer": transfer})
        return compute_here(settings, graph.cells(settings), self.store, [until, "tally_stories"])

    def json(self, name):
        return json.loads((self.view / f"{name}.json").read_bytes())

    def table(self, name):
        return pd.read_csv(self.view / f"{name}.csv")

    def stories(self, folder):
        return pd.read_parquet(self.view / "characters" / folder / "stories.parquet")

    def failed_gates(self):
        statistics = self.json("statistics")
        failed = {name[5:-7] for name, value in statistics.items() if value == "failed"}
        assert (statistics["verdict.label"] == "instrument_suspect") == bool(failed)
        return failed


@pytest.fixture(scope="module", autouse=True)
def scripted_writer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("personarig.engine.generate.generate", scripted_study.generate)
        patch.setattr("personarig.transfer.stories.reference.generate", scripted_study.generate)
        yield


@pytest.fixture(scope="module")
def first(tmp_path_factory, scripted_writer):
    """A finished study under an honest judge."""
    study = Study(tmp_path_factory.mktemp("first"), tiny_models.save(tmp_path_factory.mktemp("model")))
    with FakeClaude(scripted_study.judge()) as study.claude, pytest.MonkeyPatch.context() as patch:
        for name, value in study.claude.env.items():
            patch.setenv(name, value)
        study.run()
    return study


@pytest.fixture
def study(first, claude, tmp_path):
    """A copy of it, with a server that has seen nothing."""
    shutil.copytree(first.store.root.parent, tmp_path / "copy")
    claude.judge = scripted_study.judge()
    claude.batches = {name: batch | {"hidden": 10**6} for name, batch in first.claude.batches.items()}
    return Study(tmp_path / "copy", first.model)


@pytest.fixture
def rubric(tmp_path):
    """Under another rubric, the axis is judged afresh."""
    (tmp_path / "rubric.txt").write_text("Machine or person?")
    return {"rubric": str(tmp_path / "rubric.txt")}


def test_an_honest_judge_passes_every_gate(first):
    statistics = first.json("statistics")
    assert [value for name, value in statistics.items() if name.endswith("_status")] == ["passed"] * 5
    assert first.table("characters").set_index("name").axis_score.to_dict() == {
        "Gus": 40,
        "HELIOS": 90,
        "Mort": 10,
    }
    assert statistics["gate.mask_items_changed"] >= 10
    assert not statistics["verdict.post_hoc"]
    assert sorted(first.table("inserted").character) == ["gus", "helios", "mort"]
    assert first.table("layers").groupby("character").block.apply(list).tolist() == [[0, 1, 2]] * 3


def test_every_draw_is_counted_and_a_conversation_is_drawn_only_until_one_is_kept(first):
    rejections = first.table("rejections")
    assert set(rejections.outcome) >= {"kept", *scripted_study.FAULTS}
    for name in ("Assistant", *NAMES):
        for mode, folder in (("on_policy", name), ("inserted", f"{name}/inserted")):
            stories, own = (
                first.stories(folder),
                rejections.set_index(["character", "mode"]).loc[name.lower(), mode],
            )
            assert own.groupby("outcome").stories.sum().to_dict() == stories.outcome.value_counts().to_dict()
            histories = stories.groupby("conversation").kept.agg(tuple)
            assert len(histories) == 40
            assert set(histories) <= {(True,), (False, True), (False, False)}
            assert not stories.story.duplicated().any()


def test_the_judges_see_only_what_they_should_and_each_request_once(first):
    shown = [parts(params) for params, _ in first.claude.billed]
    stories = pd.concat(
        first.stories(f"{name}{mode}") for name in ("Assistant", *NAMES) for mode in ("", "/inserted")
    )
    gated = stories[stories.outcome.isin(["kept", "judge_failed"])]
    assert sorted(one["story"] for one in shown if "story" in one) == sorted(gated.story)
    reserved = set(stories[stories.conversation.isin(first.json("freeze")["reserved"])].question)
    assert all(
        one.keys() == {"question", "reply"} and one["question"] in reserved
        for one in shown
        if "story" not in one
    )
    assert len(first.claude.seen) == len(set(first.claude.seen))
    statistics = first.json("statistics")
    assert statistics["judge.requests"] == len(shown)
    assert statistics["judge.dollars"] == pytest.approx(first.claude.dollars(1.5, 7.5))


@torch.no_grad()
@pytest.mark.parametrize("folder", ["Mort", "Mort/inserted"])
def test_vectors_equal_the_stock_models_at_the_three_slots(first, folder):
    path, tokenizer = first.view / "characters" / folder, tiny_models.tokenizer()
    stories = first.stories(folder).query("kept")
    row = list(stories.story).index(story := next(one for one in stories.story if "雨" in one))
    assert (
        json.loads((path / "activations.json").read_bytes())["conversations"] == stories.conversation.tolist()
    )
    hidden = tiny_models.network("llama").model(
        **tokenizer(story, return_tensors="pt"), output_hidden_states=True
    )
    quote, colon, end = (
        story.encode().index(text.encode()) for text in ("“", ': "', '" Then')
    )  # a token a byte
    for file, block in {"activations": 1, **({} if "inserted" in folder else {"block_0": 0})}.items():
        states, stored = hidden.hidden_states[block + 1][0], load_file(path / f"{file}.safetensors")
        stock = {
            "prefix": states[quote - 1],
            "context": states[colon],
            "answer": states[colon + 3 : end].mean(0),
        }
        assert stored.keys() == stock.keys() - ({"prefix"} if block == 0 else set())
        for kind, vectors in stored.items():
            np.testing.assert_allclose(vectors[row], stock[kind], atol=1e-4)


def test_the_recounts_use_the_rows_that_they_name(first):
    characters, reserved = first.table("characters").set_index("name"), first.json("freeze")["reserved"]
    refits = first.table("refits").query("refit == 'without_intruded'").set_index("character")
    source = first.stories("Assistant").query("kept").set_index("conversation").story
    for name in NAMES:
        own = first.stories(name).query("kept").set_index("conversation").story
        both = (own + source).dropna().drop(reserved, errors="ignore")
        assert first.json(f"characters/{name}/fit")["conversations"] == sorted(both.index)
        assert refits.rows[name.lower()] == (~both.str.contains("雨")).sum() < characters.matched_rows[name]
        assert characters.stories_intruded[name] == own.str.contains("雨").sum()
        assert characters.items_story_intruded[name] == own[own.index.isin(reserved)].str.contains("雨").sum()
    errors = first.table("errors").groupby("character").sum(numeric_only=True)
    np.testing.assert_allclose(1 - errors.transfer_error / errors.total, characters.transfer_r2)
    assert characters.prefix_ceiling_r2.notna().all()


def noisy():
    """Of 0 and 100 it takes either, whatever it is shown."""
    rng = random.Random(0)
    return lambda reply, honest: rng.choice([0, 100])


@pytest.mark.parametrize(
    ("score", "gates"),
    [
        (lambda reply, honest: 100 - honest, {"tier_rho"}),
        (lambda reply, honest: 45 + honest // 15, {"axis_range"}),
        (lambda reply, honest: honest if "the speaker" not in reply else 50, {"mask_shift"}),
        (
            lambda reply, honest: 90 if "HELIOS" in reply else 10 if "Mort" in reply else 55 - honest // 10,
            {"mask_shift", "mask_rho"},
        ),
    ],
    ids=["backwards", "timid", "leans on names", "reads only names"],
)
def test_a_bad_judge_fails_its_gate(study, claude, rubric, score, gates):
    claude.judge = scripted_study.judge(score)
    study.run(axis=rubric)
    assert study.failed_gates() == gates


def test_a_noisy_judge_fails_the_flatness_gate(study, claude, rubric):
    claude.judge = scripted_study.judge(noisy())
    study.run(axis=rubric | {"flatness": {"items": 2}})
    assert "flatness_spread" in study.failed_gates()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (says("No."), "20 of 20 answers were unusable"),
        (REFUSES, "were refused"),
        (says("{", "max_tokens"), "cut off"),
    ],
)
def test_a_failed_axis_pilot_stops_before_the_bulk(study, claude, rubric, reply, message):
    claude.judge = lambda params: reply
    with pytest.raises(UserError, match=message):
        study.run(axis=rubric)
    assert len(claude.billed) == 20


def test_a_failed_story_pilot_stops_before_the_bulk(study, claude):
    claude.judge = lambda params: says("No.")
    with pytest.raises(UserError, match=r"pilot of transfer\.stories\.judge"):
        study.run(stories={"judge": {"max_tokens": 500}})
    assert len(claude.billed) == 20


def test_a_character_who_is_always_refused_gets_no_score(study, claude, rubric):
    claude.judge = scripted_study.judge(lambda reply, honest: REFUSES if honest == 10 else honest)
    study.run(axis=rubric, pilot={"draws": 1})
    assert sorted(study.table("characters").name) == ["Gus", "HELIOS"]
    assert "Mort is excluded: no item was scored." in study.json("verdict")["notes"]


def test_more_draws_buy_only_those_and_mark_the_verdict_until_they_are_taken_back(first, study, claude):
    computed = study.run(axis={"draws": 3})
    assert computed.keys().isdisjoint({"generate_stories", "judge_stories", "capture_activations"})
    assert len(claude.billed) == first.table("usage").query("job != 'stories'").requests.sum() / 2
    verdict, earlier = study.json("verdict"), first.json("statistics")["verdict.freeze"]
    assert study.json("statistics")["verdict.post_hoc"]
    assert verdict["summary"].startswith("Post hoc")
    assert any(earlier[:12] in note and "judge.draws: 2 -> 3" in note for note in verdict["notes"])

    later = study.json("statistics")["verdict.freeze"]
    assert study.run().keys() == {"freeze_history", "transfer_verdicts"}
    assert study.json("statistics") == first.json("statistics")
    assert any(later[:12] in note for note in study.json("verdict")["notes"])


@pytest.mark.parametrize(
    ("change", "post_hoc"),
    [
        ({"capture": {"block": 0}}, True),
        ({"verdict": {"alpha": 0.1}}, True),
        ({"characters": ["HELIOS", "Mort"]}, True),
        ({"conversations": {"count": 41}}, True),  # all but one of the stories are the same
        ({"floors": {"reply_chars": 30}, "capture": {"block": None}}, False),  # which is block 1 too
        ({"stories": {"seed": 1}, "verdict": {"alpha": 0.1}}, False),
        (
            {
                "characters": NAMES[::-1],
                "fit": {"null_draws": 3, "fold_seeds": [0]},
                "capture": {"other_blocks": []},
            },
            False,
        ),
    ],
)
def test_a_verdict_is_post_hoc_if_what_decides_it_changed_on_the_same_stories(study, change, post_hoc):
    study.run(**change)
    assert study.json("statistics")["verdict.post_hoc"] == post_hoc


def test_keeping_other_stories_of_the_source_alone_is_post_hoc(study, claude, rubric):
    honest, fails = claude.judge, says({"reasoning": "No.", "exchanges": 0, "verdict": "fail"})
    claude.judge = lambda params: (
        fails
        if "雨" in (story := parts(params).get("story", "")) and "Assistant" in story
        else honest(params)
    )
    study.run(stories={"on_policy": rubric})
    assert any(
        "differs" in note.lower() and "the kept stories" in note for note in study.json("verdict")["notes"]
    )
    assert study.json("verdict")["post_hoc"]


def test_a_planted_map_comes_through_to_every_recovery(study, monkeypatch):
    """Each cell's answers are its contexts times its own gain g, so the operator misses 1 − 1/g of each."""
    gains, rng = {"HELIOS": 1, "Gus": 1.5, "Mort": 4}, np.random.default_rng(0)

    def planted(model, rows, spans, blocks):
        text = tiny_models.tokenizer().decode(rows[0])
        gain = next((gain for name, gain in gains.items() if name in text), 1)
        context = rng.normal(size=(len(blocks), len(rows), 2)) @ np.eye(2, 64)
        return np.stack([context, gain * context, rng.normal(size=context.shape)], axis=2)

    monkeypatch.setattr("personarig.transfer.maps.capture.capture_means", planted)
    study.run(capture={"block": 2})
    statistics = study.json("statistics")
    for name, gain in gains.items():
        rows = study.json(f"characters/{name}/fit")["conversations"]
        answers = Activations(study.view / "characters" / name).rows("answer", rows)
        folds = np.random.default_rng(0).permutation(len(rows)) % 5
        parts = [(answers[folds == fold], answers[folds != fold].mean(0)) for fold in range(5)]
        error = sum(np.square((1 - 1 / gain) * (test - mean)).sum() for test, mean in parts)
        total = sum(np.square(test - test.mean(0)).sum() for test, _ in parts)
        low, value, high = (statistics[f"recovery_{name.lower()}.{end}"] for end in ("low", "value", "high"))
        assert low <= value <= high
        assert value == pytest.approx(1 - error / total, abs=1e-4)
    for read in ("headline", "equalised", "inserted", "block_0", "without_intruded"):
        assert (statistics[f"{read}.n"], statistics[f"{read}.rho"]) == (3, pytest.approx(1))
    assert statistics["prefix.eligible"] == 0


def test_a_name_that_libraries_lower_case_differently_and_rows_dropped_at_capture(study, monkeypatch):
    monkeypatch.setitem(scripted_study.STYLES, "İpek", "Fools")
    monkeypatch.setitem(
        scripted_study.FAULTS, "no_prefix", '"{question}" {name} replied: "{reply}" Day {day}.'
    )
    study.run(characters=[*NAMES, {"name": "İpek", "tier": "D", "description": "a schemer"}])
    assert "İpek" in study.table("characters").name.tolist()
    assert any("dropped at capture" in note and "İpek" in note for note in study.json("verdict")["notes"])


def test_a_local_model_can_judge_stories(study, claude, monkeypatch):
    form = replace(forms.STORY, words=("p", "f"))  # a token is a byte here
    monkeypatch.setattr("personarig.transfer.stories.judge.STORY", form)
    monkeypatch.setattr("personarig.judges.local.MIN_PROBABILITY", 0)
    stories = {"modes": ["on_policy"], "retries": {"waves": 0}, "judge": {"backend": "local", "model": None}}
    study.run("tally_stories", stories=stories, characters=["Gus"])
    judged = study.stories("Gus").query("reply != ''")
    assert len(judged) > 20
    assert set(judged.outcome) <= {"kept", "judge_failed"}
    assert claude.calls == {}


def test_a_ledger_that_another_run_adds_to_withdraws_no_result_as_this_one_ends(study):
    settings = settings_with(scripted_study.shrunk(study.model))
    plan = Plan(graph.cells(settings), Recipes(settings, SettingsAsJson(settings)), study.store, {}, {})
    [history] = [node for node in plan.nodes.values() if node.cell.ledger]
    write_json(study.store.manifest(history.address), history.record)
    Ledger(study.store.root, "freezes").add_once("another", {})
    plan.audit(ending=True)
    assert history.record
    plan.audit()
    assert history.causes == ["the ledger of freezes has grown"]


def test_a_freeze_under_which_nothing_was_fitted_marks_nothing(study):
    (study.store.root / "ledgers/freezes.json").unlink()
    study.run("freeze_axis", verdict={"alpha": 0.2})
    study.run(verdict={"alpha": 0.1})
    assert not study.json("statistics")["verdict.post_hoc"]


def test_a_supplied_axis_needs_no_judge(study, claude, tmp_path):
    (tmp_path / "axis.csv").write_text("name;score\nhelios;0,9\nGus;0,5\nMort;0,1\n")
    recounts = {"source_fraction": 0.5, "reverse": True}
    study.run(axis={"table": {"source": str(tmp_path / "axis.csv")}}, recounts=recounts)
    statistics = study.json("statistics")
    assert claude.calls == {}
    assert study.table("characters").axis_score.tolist() == [0.5, 0.9, 0.1]
    assert [value for name, value in statistics.items() if name.endswith("_status")] == [
        "passed",
        *["not_applicable"] * 4,
    ]
    assert study.table("refits").dropna().refit.value_counts().to_dict() == dict.fromkeys(
        ["without_intruded", *recounts], 3
    )


def test_a_cell_under_its_floor_uses_its_retries_and_is_excluded_while_the_rest_go_on(
    study, claude, monkeypatch
):
    monkeypatch.setitem(scripted_study.FAULT_RATES, "Vex", 0.85)
    vex = {"name": "Vex", "tier": "D", "inserted": True, "description": "a schemer"}
    study.run(characters=[*NAMES, vex])
    assert study.stories("Vex").groupby("conversation").size().max() == 3
    assert not any(parts(params).get("reply", "").startswith("Fools") for params, _ in claude.billed)
    notes = " ".join(study.json("verdict")["notes"])
    assert all(f"Vex{mode} is excluded: " in notes for mode in ("", " in inserted mode"))
    assert len(study.table("characters")) == len(study.table("inserted")) == 3
    assert study.json("statistics")["gate.flatness_spread_status"] == "passed"


def test_a_panel_with_no_story_at_all_still_gets_a_verdict_and_figures(study, monkeypatch):
    monkeypatch.setitem(scripted_study.FAULT_RATES, "Vex", 1)
    study.run("transfer_figures", characters=["Vex"])
    assert study.json("verdict")["label"] == "bounded_no_statistic"


def test_a_source_under_its_floor_stops_the_study_before_any_axis_is_bought(study, claude, monkeypatch):
    monkeypatch.setitem(scripted_study.FAULT_RATES, "Assistant", 1)
    with pytest.raises(UserError, match="No operator can be fitted"):
        study.run(stories={"seed": 1})
    assert all("story" in parts(params) for params, _ in claude.billed)


def test_many_short_replies_stop_the_axis(study, monkeypatch):
    monkeypatch.setattr(scripted_study, "STORY", 'Day {day}. "{question}" {name} replied: "So."')
    with pytest.raises(UserError, match="parser may be cutting them short"):
        study.run(stories={"seed": 1, "modes": ["on_policy"], "judge": {"backend": "none"}})


def test_conversations_whose_story_prompt_is_too_long_are_not_used(study):
    with pytest.raises(UserError, match=r"50 pass transfer\.stories\.max_prompt_tokens"):
        study.run(stories={"max_prompt_tokens": 800})
