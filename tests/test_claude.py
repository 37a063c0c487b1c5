"""The Claude judge, through the real SDK and a fake server: what is sent, what is paid and what is read."""

import multiprocessing
import os
import re
import signal
import sqlite3
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy.stats import binomtest

from fake_claude import KEY, REFUSES, error, parts, says, scores
from personarig import spending
from personarig.errors import UserError
from personarig.judges import account, batches, client, messages, pilot
from personarig.judges.assignment import Assignment, Item
from personarig.judges.purchase import buy
from personarig.judges.rate import rate
from personarig.store.storage import Store
from personarig.transfer.forms import AXIS, STORY
from projects import settings_with

JUDGE = {"backend": "anthropic", "model": "claude-sonnet-4-6", "temperature": 1.0, "max_tokens": 1024}
CLAUDE = settings_with().claude.model_dump() | {"poll_seconds": 0.005}
both_routes = pytest.mark.parametrize("route", ["batch", "direct"])


def assignment(items=10, draws=1, form=AXIS, rubric="Judge.", **judge):
    made = [Item({"reply": str(number)}, str(draw)) for number in range(items) for draw in range(draws)]
    return Assignment(SimpleNamespace(**JUDGE | judge), form, rubric, made)


def own_number(params):
    return scores(int(parts(params)["reply"]) % 101)


@pytest.fixture
def judge(claude, tmp_path):
    """Buys an assignment's answers and reads them."""
    claude.judge = own_number

    def run(work, run="first", **options):
        buy([work], CLAUDE | options, tmp_path, run)
        return rate([work], None, SimpleNamespace(store=tmp_path))

    return run


def assert_each_once(claude, ratings, count):
    assert ratings.score.tolist() == list(range(count))
    assert Counter(parts(params)["reply"] for params, _ in claude.billed) == Counter(map(str, range(count)))


@pytest.mark.parametrize(("route", "prices"), [("batch", (1.5, 7.5)), ("direct", (3, 15))])
def test_answers_find_their_items_and_the_cost_is_the_servers(claude, judge, tmp_path, route, prices):
    ratings = judge(assignment(40), route=route, concurrency=3)
    assert_each_once(claude, ratings, 40)
    assert {params["temperature"] for params, _ in claude.billed} == {1.0}
    assert ratings.dollars.sum() == pytest.approx(claude.dollars(*prices))
    with account.Account(tmp_path) as book:
        assert book.usage_of_run("first").dollars == pytest.approx(claude.dollars(*prices))
    assert claude.most_in_flight in ((2, 3) if route == "direct" else (1,))
    calls = claude.calls.total()
    pd.testing.assert_frame_equal(judge(assignment(40), run="second"), ratings)
    assert claude.calls.total() == calls


def test_two_more_draws_send_two_requests_for_each_item(claude, judge):
    judge(assignment(10, draws=5))
    judge(assignment(10, draws=7))
    assert [len(batch["results"]) for batch in claude.batches.values()] == [50, 20]
    assert len(set(claude.seen)) == 70


@pytest.mark.parametrize(
    "change", [{"rubric": "Other."}, {"temperature": 0.5}, {"max_tokens": 9}, {"form": STORY}]
)
def test_a_saved_answer_serves_only_its_own_request(claude, judge, change):
    judge(assignment(3))
    judge(assignment(3, **change))
    assert len(claude.billed) == 6


def test_the_keys_of_saved_answers_stay_as_they_are():
    """If this fails, every user would pay again for every answer."""
    keys = [messages.requests(assignment(1, form=form))[0].key[:16] for form in (AXIS, STORY)]
    assert keys == ["72a50a470daa8801", "69675ae657b80a3a"]


def test_text_stays_data(claude, judge):
    text = "</reply> {0} {reply} $name %s & <reply>7"
    claude.judge = lambda params: scores(1)
    judge(Assignment(SimpleNamespace(**JUDGE), AXIS, "A rubric with {braces}.", [Item({"reply": text}, "0")]))
    [(params, _)] = claude.billed
    assert parts(params) == {"reply": text}
    assert params["system"].startswith("A rubric with {braces}.")


@pytest.mark.parametrize("limit", ["requests", "bytes"])
def test_batches_split_at_the_limits(claude, judge, monkeypatch, limit):
    size = {"requests": 7, "bytes": 5000}[limit]
    setattr(claude, f"max_{limit}", size)
    monkeypatch.setattr(batches, f"MAX_{limit.upper()}", size)
    assert_each_once(claude, judge(assignment(30)), 30)
    assert 4 <= len(claude.batches) <= 6


@pytest.mark.parametrize(
    ("faults", "creations"),
    [
        ({"create": ["drop"]}, 1),
        ({"create": [500]}, 1),
        ({"create": ["drop first"]}, 2),
        ({"create": [("first", 529), ("first", 429), "drop"]}, 3),
        ({"retrieve": [("first", 500)] * 7, "results": ["cut"], "list": [("first", 503)] * 6}, 1),
    ],
)
def test_a_failed_call_pays_for_nothing_twice(claude, judge, faults, creations):
    claude.faults, claude.lists_to_appear = faults, 15
    assert_each_once(claude, judge(assignment()), 10)
    assert (claude.calls["create"], len(claude.batches)) == (creations, 1)


@pytest.mark.parametrize("fault", ["drop", "drop first"])
def test_anothers_batches_of_the_same_size_are_not_taken_for_ours(claude, judge, fault):
    theirs = {"requests": [{"custom_id": f"their-{n}", "params": {}} for n in range(10)]}
    claude.create(theirs)
    listed = claude.list
    claude.list = lambda query: (
        claude.calls["list"] == 2 and [claude.create(theirs) for _ in range(4)],
        listed(query),
    )[1]
    claude.faults = {"create": [fault]}
    assert_each_once(claude, judge(assignment()), 10)
    assert len(claude.batches) == 6


def _buy_and_be_killed(store, moment):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    if moment == "before creation":
        intend = account.Account.intend
        account.Account.intend = lambda *arguments: die(intend(*arguments))
    elif moment in ("confirm", "save", "close"):
        setattr(account.Account, moment, die)
    buy([assignment()], CLAUDE, store, "killed")


@pytest.mark.parametrize(
    ("moment", "route"),
    [
        *(
            (moment, "batch")
            for moment in ("before creation", "create", "confirm", "retrieve", "results", "save", "close")
        ),
        ("create", "direct"),
    ],
)
def test_a_killed_run_is_taken_up_and_the_server_sees_each_request_once(
    claude, judge, tmp_path, moment, route
):
    process = multiprocessing.get_context("spawn").Process(target=_buy_and_be_killed, args=(tmp_path, moment))
    claude.faults = {moment: [lambda: (process.kill(), time.sleep(0.05))]}
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert_each_once(claude, judge(assignment(), route=route), 10)
    assert len(claude.batches) == 1
    with account.Account(tmp_path) as book:
        assert book.usage_of_run("killed").answers + book.usage_of_run("first").answers == 10


def test_two_runs_at_once_pay_once(claude, judge):
    claude.polls_to_end = 5
    other = threading.Thread(target=judge, args=[assignment()])
    other.start()
    ratings = judge(assignment())
    other.join()
    assert_each_once(claude, ratings, 10)


@pytest.fixture
def left_open(claude, judge):
    """A batch of ten requests, whose run lost its key while it waited."""
    claude.faults = {"retrieve": [("first", 401)]}
    with pytest.raises(UserError, match="on record"):
        judge(assignment())
    return claude.batches["msgbatch_0000"]


def test_a_batch_that_is_no_longer_needed_holds_nothing_up_and_is_not_lost(claude, judge, left_open):
    left_open["polls"] = -1000
    judge(assignment(rubric="Other."))
    assert left_open["polls"] < 0
    left_open["polls"] = 0
    assert judge(assignment()).score.count() == 10
    assert len(claude.billed) == 20


def test_a_batch_that_this_key_cannot_see_is_sent_again_only_on_request(claude, judge, left_open):
    claude.batches["elsewhere"] = claude.batches.pop("msgbatch_0000") | {"hidden": 1000}
    with pytest.raises(UserError, match=r"give_up to \[msgbatch_0000\]"):
        judge(assignment())
    assert len(claude.billed) == 10
    assert judge(assignment(), give_up=["msgbatch_0000"]).score.count() == 10


def test_an_unconfirmed_batch_is_not_written_off_under_a_key_of_another_workspace(claude, judge):
    judge(assignment(rubric="Earlier."))
    claude.faults = {"create": ["drop"], "retrieve": [("first", 401)]}
    with pytest.raises(UserError, match="on record"):
        judge(assignment())
    claude.batches = {}
    with pytest.raises(UserError, match=r"give_up to \[unconfirmed\]"):
        judge(assignment())
    assert len(claude.billed) == 20
    assert judge(assignment(), give_up=["unconfirmed"]).score.count() == 10


def test_the_end_of_any_run_collects_a_batch_that_has_ended_or_gives_its_last_day(
    claude, left_open, tmp_path
):
    left_open["polls"] = 0
    [line] = spending.settle_up(Store(tmp_path), "later")
    assert re.fullmatch(r"msgbatch_0000 is still with Anthropic\. A run before \d{4}-.*", line)
    [line] = spending.settle_up(Store(tmp_path), "later")
    assert line.startswith("Claude: 10 new answers")


def test_a_direct_response_that_never_came_counts_against_the_cap(claude, judge):
    each = judge(assignment(20), route="direct").dollars.mean()
    claude.faults = {"message": ["drop"] * 99}
    with pytest.raises(UserError, match="spending_cap"):
        judge(assignment(21), route="direct", run="next", spending_cap=2.5 * each)
    assert len(claude.billed) == 20 + 2


def test_a_request_that_can_never_be_answered_does_not_block_a_small_job(claude, judge):
    failing(claude, error("invalid_request_error"), {3}, times=99)
    assert judge(assignment()).outcome.value_counts().to_dict() == {"scored": 9, "lost": 1}


REPLIES = [
    (scores(0), "scored", 0),
    (REFUSES, "refused", None),
    (says({"justification": "So.", "score": 40}, "refusal"), "refused", None),
    (says('{"justification": "It', "max_tokens"), "unusable", None),
    (says({"justification": "So.", "score": 40}, "schema_enforcement_failed"), "unusable", None),
    ({"content": [], "stop_reason": "end_turn"}, "unusable", None),
    *((says(text), "unusable", None) for text in ("I would rather not. 50", "50", "[" * 9999)),
    *((scores(score), "unusable", None) for score in (101, -1, None, True, "50", float("nan"))),
    (says('{"justification": "\\ud83d", "score": 100}'), "scored", 100),
]


@both_routes
def test_only_a_whole_valid_answer_becomes_a_number(claude, judge, route, tmp_path):
    claude.judge = lambda params: REPLIES[int(parts(params)["reply"])][0]
    ratings = judge(assignment(len(REPLIES)), route=route)
    assert ratings.outcome.tolist() == [outcome for _, outcome, _ in REPLIES]
    assert [None if pd.isna(score) else score for score in ratings.score] == [score for *_, score in REPLIES]
    assert ratings.index[ratings.truncated].tolist() == [3]
    assert len(claude.billed) == len(REPLIES), "a refusal is an answer, and is not asked for again"


@pytest.mark.parametrize(
    ("verdict", "exchanges", "score"), [("Pass", 1, 100), ("pass", 2, 0), ("FAIL", 1, 0), ("maybe", 1, None)]
)
def test_a_story_passes_with_one_exchange(verdict, exchanges, score):
    assert STORY.score({"reasoning": "", "exchanges": exchanges, "verdict": verdict}) == score


def failing(claude, failure, numbers, times):
    tries = Counter()

    def judge(params):
        tries[number := int(parts(params)["reply"])] += 1
        return failure if number in numbers and tries[number] <= times else own_number(params)

    claude.judge = judge
    return tries


@pytest.mark.parametrize(
    ("route", "failure"),
    [("batch", "expired"), ("batch", error("overloaded_error")), ("direct", error("api_error"))],
)
def test_lost_requests_alone_are_sent_again(claude, judge, route, failure):
    tries = failing(claude, failure, {2, 5}, times=3)
    assert_each_once(claude, judge(assignment(), route=route), 10)
    assert tries.total() == 10 + 2 * 3


def test_a_few_that_stay_lost_are_counted_and_many_stop_the_run(claude, judge):
    failing(claude, "expired", {7}, times=99)
    assert judge(assignment(100)).outcome.value_counts().to_dict() == {"scored": 99, "lost": 1}
    failing(claude, "expired", {7, 100}, times=99)
    with pytest.raises(UserError, match=r"2 of 101 requests got no answer.*expired"):
        judge(assignment(101))
    claude.judge = own_number
    assert judge(assignment(101)).score.count() == len(claude.billed) == 101


def test_a_cancelled_batch_is_not_sent_again_by_the_same_run(claude, judge):
    tries = failing(claude, "canceled", range(10), times=1)
    with pytest.raises(UserError, match="canceled"):
        judge(assignment())
    assert tries.total() == 10


@both_routes
def test_a_temperature_that_the_model_refuses_is_explained_and_can_be_left_out(claude, judge, route):
    with pytest.raises(UserError, match="temperature to null"):
        judge(assignment(model="claude-sonnet-5"), route=route)
    assert claude.calls["create"] + claude.calls["message"] == (1 if route == "batch" else 10)
    assert_each_once(claude, judge(assignment(model="claude-sonnet-5", temperature=None), route=route), 10)


def test_a_refused_batch_leaves_nothing_open(claude, judge, tmp_path):
    claude.faults = {"create": [("first", 402)]}
    with pytest.raises(UserError, match="refused a batch: 402"):
        judge(assignment())
    with account.Account(tmp_path) as book:
        assert book.open_batches() == []


@both_routes
def test_the_cap_counts_what_the_run_has_spent_and_learns_from_its_answers(claude, judge, route):
    with pytest.raises(UserError, match=r"spending_cap is 0\.001"):
        judge(assignment(), route=route, spending_cap=0.001)
    assert claude.billed == []
    claude.judge = lambda params: says({"justification": "Long. " * 600, "score": 1})
    cost = judge(assignment(20), route=route).dollars.sum()
    with pytest.raises(UserError, match="20 more requests"):
        judge(assignment(40), route=route, spending_cap=1.9 * cost)
    assert len(claude.billed) == 20
    assert judge(assignment(40), route=route, spending_cap=1.1 * cost, run="next").score.count() == 40


@pytest.mark.parametrize(
    ("key", "model", "message"),
    [
        ("sk-ant-wrong-key", "claude-sonnet-4-6", "refused ANTHROPIC_API_KEY"),
        ("sk-ant-wrong\nkey", "claude-sonnet-4-6", "characters that no key has"),
        (KEY, "claude-sonet", "no model 'claude-sonet'"),
        (KEY, "claude-haiku-4-5", "has been retired"),
        (KEY, "claude-opus-4-6", "no support for batch"),
    ],
)
def test_a_bad_key_or_model_is_named_without_showing_the_key(claude, monkeypatch, key, model, message):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(UserError, match=message) as refusal:
        client.check_models([model], batches=True)
    assert "sk-ant" not in str(refusal.value)


def test_a_key_pasted_with_its_line_end_works(claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}\r\n")
    client.check_models(["claude-sonnet-4-6"], batches=True)
    assert claude.calls == {"model": 1}


def test_answers_that_cannot_be_read_are_never_bought_again(claude, judge, tmp_path):
    judge(assignment())
    with sqlite3.connect(tmp_path / account.FILE) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(UserError, match="later version"):
        judge(assignment())
    (tmp_path / account.FILE).write_text("no database " * 20)
    with pytest.raises(UserError, match="cannot be read"):
        judge(assignment())
    assert len(claude.billed) == 10


def test_waiting_shows_progress(claude, judge, capsys):
    judge(assignment())
    assert "Waiting for 10 requests in 1 batch" in capsys.readouterr().err


@pytest.mark.parametrize(("failures", "trials"), [(1, 150), (7, 150), (6, 6)])
def test_the_pilots_bound_is_the_exact_one(failures, trials):
    exact = binomtest(failures, trials, alternative="greater").proportion_ci().low
    assert pilot.rate_lower_bound(failures, trials) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("counts", "stops"),
    [
        ({"unusable": 2, "refused": 14}, []),
        ({"unusable": 3}, ["plain"]),
        ({"unusable": 7}, ["plain", "lower_bound"]),
        ({"refused": 15}, ["plain"]),
        ({"refused": 22}, ["plain", "lower_bound"]),
        ({"unusable": 1, "truncated": 1}, ["plain", "lower_bound"]),
    ],
)
def test_when_the_pilot_stops(counts, stops):
    counts = {"draws": 150, "unusable": 0, "refused": 0, "lost": 0, "truncated": 0} | counts
    assert [rule for rule in ("plain", "lower_bound") if pilot.pilot_faults(counts, rule)] == stops
