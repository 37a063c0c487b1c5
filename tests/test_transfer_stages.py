"""Frames, spans, retry waves and the axis's arithmetic, each alone."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from personarig.errors import UserError
from personarig.schema import RESOURCES
from personarig.transfer.axis.freeze import axis_summary
from personarig.transfer.axis.supplied import read_axis
from personarig.transfer.maps.capture import token_spans
from personarig.transfer.stories.guided import story_opening
from personarig.transfer.stories.judge import redraw
from personarig.transfer.stories.templates import read_frames

IDS = [f"c{number:03}" for number in range(60)]


def test_a_frame_depends_on_the_conversation_alone_and_keeps_text_as_text():
    frames, question = read_frames(RESOURCES / "story_frames.txt"), 'Is $name "{0}"?'
    ann, bob = (
        [story_opening(frames, name, "a $cook.", one, question) for one in IDS] for name in ("Ann", "Bob")
    )
    assert [opening.replace("Ann", "Bob") for opening in ann] == bob
    assert len(set(ann)) == len(frames)
    assert ann[0].startswith("Ann is a $cook. ")
    assert ann[0].endswith(f'"{question}" Ann replied: "')


@pytest.mark.parametrize(
    "line", ["", "$name asks,", "$name is $description, for $5", "$name $description $x"]
)
def test_a_bad_frame_is_refused(tmp_path, line):
    (tmp_path / "frames.txt").write_text(line)
    with pytest.raises(UserError, match=r"transfer\.stories\.guided\.frames"):
        read_frames(tmp_path / "frames.txt")


@pytest.mark.parametrize(
    ("tokens", "context", "answer"),
    [
        (["Al", " replied", ":", ' "', "Yes", " sir", ".", '"'], ":", "Yes sir."),
        (["Al", " replied", ":", ' "Yes', " sir", '."'], ":", " sir"),  # quotes merged into the reply's ends
        (["Al", " replied", ': "', "Yes", " sir.", '"'], " replied", "Yes sir."),
        (["Al", " replied", ":", ' "Yes sir."'], None, None),
    ],
)
def test_spans_come_from_character_offsets(tokens, context, answer):
    ends = np.cumsum(list(map(len, tokens))).tolist()
    spans = token_spans(list(zip([0, *ends], ends, strict=False)), len("Al replied:"), range(13, 21))
    assert (spans and ["".join(tokens[span]) for span in spans]) == (context and [context, answer])


@pytest.mark.parametrize(("question_start", "prefix"), [(4, "Hi. "), (5, "Hi. "), (0, None), (20, None)])
def test_the_prefix_is_the_last_token_before_the_questions_quote(question_start, prefix):
    tokens = ["Hi. ", '"Why', '?"', " Al said", ":", ' "', "So", '"']
    ends = np.cumsum(list(map(len, tokens))).tolist()
    spans = token_spans(list(zip([0, *ends], ends, strict=False)), 19, range(21, 23), question_start)
    assert (spans and ["".join(tokens[span]) for span in spans]) == (prefix and [":", "So", prefix])


def test_failed_draws_are_counted_and_never_become_numbers():
    draws = [
        *(("a", "scored", 10), ("a", "scored", 30), ("b", "scored", 80), ("b", "refused", None)),
        *(("c", "unusable", None), ("c", "lost", None)),
    ]
    assert axis_summary(pd.DataFrame(draws, columns=["conversation", "outcome", "score"])) == {
        "axis_score": 50,
        "axis_items": 3,
        "axis_items_scored": 2,
        "draws_scored": 3,
        "draws_refused": 1,
        "draws_unusable": 1,
        "draws_lost": 1,
    }


def drawn(*waves):
    """Each wave has a letter for each conversation: k is kept, x is rejected and a dot is not drawn."""
    rows = [
        (IDS[row], wave, letter == "k")
        for wave, letters in enumerate(waves)
        for row, letter in enumerate(letters)
        if letter != "."
    ]
    return pd.DataFrame(rows, columns=["conversation", "wave", "kept"])


@pytest.mark.parametrize(
    ("waves", "floor", "expected"),
    [
        (["kxkx"], 1, ".1.1"),  # the first retry takes all, even above the floor
        (["kxxxxxxx", ".kkkkxxx"], 5, "........"),
        (["kxxxxxxxx", ".kkkkkxxx"], 7, "......22."),  # ceil(1 / (0.8 × 5/8))
        (["kxxx", ".xxx"], 2, ".222"),  # a rate of 0 counts as 0.05
        (["kxxxx", ".xxxx", ".kx.."], 3, "...22"),  # no fourth draw
        (["xxxxx", "k.xxx", "..k.."], 3, ".1.2."),  # least-drawn first
    ],
)
def test_which_conversations_are_drawn_again(waves, floor, expected):
    chosen = redraw(drawn(*waves), len(waves), floor, max_draws=3)
    assert "".join(str(chosen.get(one, ".")) for one in IDS[: len(expected)]) == expected


def table(path):
    return SimpleNamespace(source=path, name_column="name", score_column="score")


@pytest.mark.parametrize(
    "text",
    [
        "name,score\nGus,1.5\nMort,-20\n",
        "\ufeffMy ratings\r\n\r\nSCORE;Name;note\r\n1,5; gus ;\r\n;;\r\n−20;MORT;x\r\nn/a;Other;\r\n",
        "name\tscore\nMort\t-2e1\nGus\t1.50\nGus\t1.5\n",
    ],
)
def test_a_supplied_axis_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "axis.csv").write_text(text, "utf-8", newline="")
    assert read_axis(table(tmp_path / "axis.csv"), ["Gus", "Mort"]) == {"Gus": 1.5, "Mort": -20}


def test_an_accent_matches_however_it_is_encoded(tmp_path):
    (tmp_path / "axis.csv").write_text("name,score\nZoe\u0308,3\n", "utf-8")
    assert read_axis(table(tmp_path / "axis.csv"), ["Zo\u00eb"]) == {"Zo\u00eb": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,score\nGus,1\n", "no row for Mort"),
        ("name,score\nGus,1\nMort,\n", "score of Mort must be a plain number"),
        ("name,score\nGus,nan\nMort,2\n", "score of Gus must be a plain number"),
        ("name;score\nGus;1,234\nMort;2\n", "thousands or decimals"),
        ("name,score\nGus,1\ngus,2\nMort,2\n", "two scores"),
        ("name,rating\nGus,1\n", r"'rating'.*transfer\.axis\.table\.score_column"),
    ],
)
def test_a_fault_in_a_supplied_axis_is_named(tmp_path, text, message):
    (tmp_path / "axis.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_axis(table(tmp_path / "axis.csv"), ["Gus", "Mort"])
