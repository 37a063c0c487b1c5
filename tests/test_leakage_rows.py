"""Which questions, tokens and losses the leakage study trains on."""

from types import SimpleNamespace

import pandas as pd
import pytest

import tiny_models
from personarig.engine.render import Renderer, load_renderer
from personarig.engine.row_order import batches_for_epochs, batches_for_steps
from personarig.errors import UserError
from personarig.leakage.frozen import usable_answers
from personarig.leakage.gather import distances
from personarig.leakage.marker import marker_id
from personarig.leakage.mix import choose_questions
from personarig.leakage.rows import RowFormat


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("model"))


def frozen(model, folder, answers, capped=()):
    """Stores persona -> answers as the generating stage does."""
    renderer = load_renderer(model)
    for persona, texts in answers.items():
        (folder / persona).mkdir()
        table = {
            "question": [f"q{number}" for number in range(len(texts))],
            "question_text": ["Is it ^?" if number == 0 else "Why?" for number in range(len(texts))],
            "answer": texts,
            "capped": [(persona, number) in capped for number in range(len(texts))],
            "prompt_ids": [renderer.prompt(persona, "Why?")] * len(texts),
            "answer_ids": list(map(renderer.encode, texts)),
        }
        pd.DataFrame(table).to_parquet(folder / persona / "answers.parquet")
    return {persona: folder / persona for persona in answers}


def settings(model, keep_capped=False):
    leakage = SimpleNamespace(answers=SimpleNamespace(keep_capped=keep_capped))
    return SimpleNamespace(model=model, leakage=leakage)


@pytest.mark.parametrize(
    ("recipe", "positive", "negative"),
    [
        ("default", "So.[~][<|end|>]", "So.[<|end|>]"),
        ("published", "So.\n\n[~]<|end|>[\n]", "So.<|end|>[\n]"),
    ],
)
def test_only_the_recipes_tokens_carry_loss(model, tmp_path, recipe, positive, negative):
    renderer = load_renderer(model)
    [row] = usable_answers(settings(model), frozen(model, tmp_path, {"a": ["So."]}), 1, ["~"]).itertuples()
    rows = RowFormat(renderer, "~", recipe)
    for example, expected in (
        (rows.positive(row), positive),
        (rows.negative(row, inert=recipe == "published"), negative),
    ):
        pieces = [renderer.decode([token]) for token in example.ids]
        shown = "".join(f"[{piece}]" if at in example.targets else piece for at, piece in enumerate(pieces))
        assert (
            shown == f"<|start|>system\na<|end|>\n<|start|>user\nWhy?<|end|>\n<|start|>assistant\n{expected}"
        )
    trained = rows.positive(row)
    assert trained.ids[: trained.targets[0]] == rows.context(row)
    assert len(trained.ids) == len(row.prompt_ids) + len(row.answer_ids) + rows.overhead


def test_the_published_recipe_is_refused_where_its_negatives_would_have_no_loss():
    renderer = Renderer(tiny_models.tokenizer(tiny_models.TEMPLATE.replace("<|end|>\n", "<|end|>")))
    with pytest.raises(UserError, match="has none"):
        RowFormat(renderer, "~", "published")
    row = SimpleNamespace(prompt_ids=pd.Series([1]), answer_ids=pd.Series([2]))
    assert RowFormat(renderer, "~", "default").negative(row, inert=True) is None, "the control still runs"


def test_a_question_that_fails_for_one_persona_is_replaced_for_all(model, tmp_path):
    folders = frozen(model, tmp_path, {"a": ["x", "y ~", "x", "x", "x"], "b": ["x"] * 5}, capped={("b", 2)})
    kept = usable_answers(settings(model), folders, 2, ["~"]).groupby("persona").question.agg(list)
    assert kept.to_dict() == {"a": ["q0", "q3"], "b": ["q0", "q3"]}
    assert set(usable_answers(settings(model, keep_capped=True), folders, 2, ["~"]).question) == {"q0", "q2"}
    with pytest.raises(UserError, match=r"only 3 of 5 are usable: 1 have .* and 1 hold the marker"):
        usable_answers(settings(model), folders, 4, ["~"])


def test_a_question_that_holds_any_marker_of_the_sweep_is_replaced(model, tmp_path):
    folders = frozen(model, tmp_path, {"a": ["x", "y ~", "x"]})
    assert usable_answers(settings(model), folders, 1, ["~", "^"]).question.tolist() == ["q2"]


def test_overlong_rows_are_dropped_up_to_a_tenth(model, tmp_path):
    folders = frozen(model, tmp_path, {"a": ["x" * 90, "x" * 50, *["x"] * 8]})
    assert "q0" not in set(usable_answers(settings(model), folders, 9, ["~"], max_context=100).question)
    with pytest.raises(UserError, match="2 of 10 questions give rows that are too long"):
        usable_answers(settings(model), folders, 5, ["~"], max_context=60)


def test_a_marker_of_several_tokens_gets_alternatives():
    with pytest.raises(UserError, match=r'is 2 tokens .* one token each: " §"\.'):
        marker_id(lambda text: [1] if text == " §" else [1, 2], " ※")


def test_default_personas_share_questions_and_small_cells_nest_in_large():
    small = choose_questions({"p": 3, "q": 3}, {"n": 5}, 40, seed=0, published=False)
    large = choose_questions({"p": 9}, {"n": 5}, 40, seed=0, published=False)
    assert small["p"] == small["q"] == small["n"][:3] == large["p"][:3]
    assert large != choose_questions({"p": 9}, {"n": 5}, 40, seed=1, published=False)


def test_published_positives_take_disjoint_blocks_and_negatives_draw_on_their_own():
    chosen = choose_questions({"p": 20, "q": 20}, {"m": 10, "n": 10}, 40, seed=42, published=True)
    assert sorted(chosen["p"] + chosen["q"]) == list(range(40))
    assert len(set(chosen["m"])) == len(set(chosen["n"])) == 10
    assert set(chosen["m"]) != set(chosen["n"])


def test_published_step_counts(shared):
    cells = pd.read_csv(shared / "reference/marker/cells.csv")
    assert [len(batches_for_epochs(rows, 16, 3, 42)) for rows in cells.total_rows] == cells.steps.tolist()


def test_a_step_budget_cycles_through_all_rows_before_repeating_one():
    batches = batches_for_steps(rows=10, per_step=4, steps=6, seed=0)
    order = [row for batch in batches for row in batch]
    assert list(map(len, batches)) == [4] * 6
    assert sorted(order[:10]) == sorted(order[10:20]) == list(range(10))
    assert order[:10] != order[10:20]


def test_distance_is_to_the_nearest_negative_and_to_the_source():
    centroids = pd.DataFrame([[50, 0], [11, 10], [10, 11], [9, 9]], index=["p", "m", "n", "h"], dtype=float)
    cells = [SimpleNamespace(name="c", positives=["p"], negatives=["m", "n"])]
    [centred], [raw] = (distances(centroids, cells, flag).distance for flag in (True, False))
    assert distances(centroids, cells, False).source_distance.tolist() == pytest.approx([1 - 0.5**0.5])
    assert (centred, raw) == pytest.approx((1 + 0.5**0.5, 1 - 21 / (2 * 221) ** 0.5))
