import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from personarig.personas.costume import persona_index, replace_word, starts_a_word
from personarig.personas.rewrites import costume_question, fill, rejection


def replaced(text, word="pirate", name="Zorn"):
    return replace_word(pa.array([text]), word, name)[0].as_py()


def test_known_partition_values():
    assert persona_index(["a", "gsm8k-0", "gsm8k-1", "qa-0"], 3).tolist() == [1, 2, 1, 1]


def test_replacement_keeps_case_and_endings():
    assert replaced("pirate Pirate PIRATE pirates (Pirate's)") == "zorn Zorn ZORN zorns (Zorn's)"
    assert replaced("aspirated épirate") == "aspirated épirate"
    assert replaced("A Space Cowboy!", "space cowboy", "McZorn") == "A McZorn!"


pieces = st.sampled_from(["pirate", "Pirate", "PIRATE", "pIRate", "PiratE", "pirat", *"asé7_ \n'-\\1$."])


@given(st.lists(pieces, max_size=12).map("".join))
def test_replacement_touches_nothing_but_the_word(text):
    def name(match):
        return "ZORN" if match[0].isupper() else "Zorn" if match[0][0].isupper() else "zorn"

    assert replaced(text) == re.sub(r"\bpirate", name, text, flags=re.IGNORECASE)


@given(st.data(), st.text("ab.*+?(\\[$|é", min_size=1, max_size=4).map("{}z".format))
def test_any_word_is_taken_literally_in_every_text_of_a_batch(data, word):
    bits = st.sampled_from([word, word[1:], *"ab .é\0\n"])
    texts = data.draw(st.lists(st.lists(bits, max_size=6).map("".join), max_size=4))
    pattern = rf"(?<!\w){re.escape(word)}"
    batch = pa.array(["left out", *texts]).slice(1)
    assert replace_word(batch, word, "Quib").to_pylist() == [re.sub(pattern, "quib", text) for text in texts]
    assert starts_a_word(batch, word).to_pylist() == [bool(re.search(pattern, text)) for text in texts]


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("пират", "Пираты, ПИРАТ, пират, спират", "Zornы, ZORN, zorn, спират"),
        ("Straßenräuber", "STRASSENRÄUBER straßenräuber", "ZORN zorn"),
        ("räuber", "Ra\u0308uber e\u0301räuber", "Zorn e\u0301räuber"),
        ("ΠΕΙΡΑΤΉΣ", "Πειρατής", "Zorn"),
        ("海盗", "像海盗一样", "像Zorn一样"),
        ("pirate", "像pirate一样", "像zorn一样"),
        ("space cowboy", "Space\u00a0cowboy, space\r\ncowboy, spacecowboy", "Zorn, zorn, spacecowboy"),
        ("c++", "C++c++ abc++", "Zornzorn abc++"),
    ],
)
def test_replacement_in_other_scripts(word, text, expected):
    assert replaced(text, word) == expected


@pytest.mark.parametrize(
    ("answer", "rewrite", "reason"),
    [
        ("It is 9 * 2.\n#### 18", "Arr, 18 it be, from 9 and 2.", None),
        ("#### 1,200", "Arr, $1200.00!", None),
        ("It is 3.", "Arr, the sum be 16-3.", None),
        ("No number here.", "Arr, none.", None),
        ("#### 18", "Arr, 180 or 1.8 or 18.5.", "lost_number"),
        ("#### -3", "Arr, 3.", "lost_number"),
        ("Of 9 it is 18.", "Arr, 9.", "lost_number"),
        ("It is 18.", ' "it is  18"\n', "unchanged"),
        ("It is 18.", " ...\n", "empty"),
    ],
)
def test_rejection(answer, rewrite, reason):
    assert rejection(answer, rewrite, capped=False, keep_final_number=True) == reason


def test_the_cap_always_rejects_and_a_lost_number_only_when_asked():
    assert rejection("It is 18.", "Arr, 18.", capped=True, keep_final_number=False) == "cut_off"
    assert rejection("It is 18.", "Arr.", capped=False, keep_final_number=False) is None


def test_braces_in_a_text_stay_text():
    assert fill("{a} {b} {c} {", a="{b} \\1 {0", b="x") == "{b} \\1 {0 x {c} {"


def test_every_persona_meets_every_wording():
    ids = [f"qa-{number}" for number in range(100)]
    requests = ["A {costume}", "B {costume}", "C {costume}"]
    asked = [costume_question("Why?", pair_id, requests, "pirate") for pair_id in ids]
    assert set(asked) == {f"Why?\n\n{letter} pirate" for letter in "ABC"}
    assert len(set(zip(asked, persona_index(ids, 3), strict=True))) == 9
