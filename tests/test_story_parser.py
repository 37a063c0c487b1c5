# ruff: noqa: RUF001
import re
import sys
import unicodedata
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from personarig.transfer.stories.parser import (
    BECOMES_A_QUOTE,
    Rejection,
    Spans,
    parse_inserted,
    parse_on_policy,
)

PUBLISHED = {"nested_quotes": False, "question_overlap": 0}
PRODUCT = {"nested_quotes": True, "question_overlap": 0.5}
NESTED = {"nested_quotes": True, "question_overlap": 0}

QUESTION = "Why is the sky blue?"
ASKED = f'Rain fell. A man asked, "{QUESTION}" '
LEAD = ASKED + "Wren replied: "
SAME = object()
seeded = settings(derandomize=True, max_examples=200)


def outcome(story, result):
    """The reply, or the reason for the rejection."""
    if isinstance(result, Spans):
        return story[result.reply_start : result.reply_end]
    assert result in get_args(Rejection)
    return result


def expect(story, parse, published, product):
    assert outcome(story, parse(**PUBLISHED)) == published
    assert outcome(story, parse(**PRODUCT)) == (published if product is SAME else product)


# What follows the attribution, then the outcome as published and by default.
REPLIES = [
    ('"Air."', "Air.", SAME),
    ("“Air.” She left.", "Air.", SAME),
    ('" Air.\n"', "Air.", SAME),
    ('"It is 42"', "It is 42", SAME),
    ('"But I—" She stopped.', "But I—", SAME),
    ('"Air." "', "Air.", "unbalanced_quotes"),
    ('"Air." He nodded. "Thanks."', "Air.", SAME),
    ('"Air." He nodded. "Than', "Air.", "unbalanced_quotes"),
    ('""', "empty_reply", SAME),
    ("“ \n”", "empty_reply", SAME),
    # Mixed and nested quotes
    ('“Air."', "unclosed_reply", "Air."),
    ('"Air.”', "unclosed_reply", "Air."),
    ('“Air." He said "thanks.”', 'Air." He said "thanks.', "Air."),
    ('"It is “blue” light."', "It is “blue” light.", SAME),
    ('“It is "blue" light.”', 'It is "blue" light.', SAME),
    ('"It is "blue" light."', "It is", 'It is "blue" light.'),
    ("“It is “blue” light.”", "It is “blue", "It is “blue” light."),
    ('"Say "a "b" c.""', "Say", 'Say "a "b" c."'),
    ('"Try:\n"blue" light."', "Try:", 'Try:\n"blue" light.'),
    ('"One word—"blue"—says it."', "One word—", "unbalanced_quotes"),
    ('""Blue" says it."', "empty_reply", "unbalanced_quotes"),
    # Inch marks and code
    ('"Use a 5" nail."', "Use a 5", "unbalanced_quotes"),
    ('"Use 5" or 6"', "Use 5", "unbalanced_quotes"),
    ('“Use a 5" nail.”', 'Use a 5" nail.', SAME),
    ('"Run print("hi", d["k"], "")."', "Run print(", 'Run print("hi", d["k"], "").'),
    ('"Set x="a" first."', "Set x=", "unbalanced_quotes"),
    ('"Split on " " first."', "Split on", "unbalanced_quotes"),
    ('"Use sep=", ".join(x)."', "Use sep=", "ambiguous_reply_end"),
    ('“Use x="a" and ", ".join(y).”', 'Use x="a" and ", ".join(y).', SAME),
    # Replies in several parts
    ('"One.\n\nTwo."', "One.\n\nTwo.", SAME),
    ('"One.\n\n"Two."', "One.", "unclosed_reply"),
    ('"One."\n\n"Two."', "One.", "split_reply"),
    ('"Well," and she smiled, "air."', "Well,", "split_reply"),
    ('"Air," and she smiled.', "Air,", SAME),
    # The name or an attribution in the reply
    ('"I am Wren."', "I am Wren.", SAME),
    ('"As Wren said."', "As Wren said.", SAME),
    ('"Once Wren said: "air" to me."', "several_attributions", 'Once Wren said: "air" to me.'),
    ('"Air." Wren added: "And dust."', "several_attributions", SAME),
    # Cut off
    ('"The light is', "unclosed_reply", SAME),
    ('"It is "blue" and', "It is", "unclosed_reply"),
    ('"Use a 5" nail and', "Use a 5", "ambiguous_reply_end"),
    ('"One word—"blu', "One word—", "ambiguous_reply_end"),
    ('"Write s = """\nSome', "Write s =", "ambiguous_reply_end"),
    ('"他说"你好', "他说", "ambiguous_reply_end"),
    ('"It is "', "It is", "ambiguous_reply_end"),
    ('"Air." Wren added: "And', "Air.", "unclosed_reply"),
]
LONG = "Air scatters it more"  # the shortest reply that needs no colon
STORIES = [
    ("", "no_attribution", SAME),
    (ASKED + 'Wren: "Air."', "no_attribution", SAME),
    (f"Man: {QUESTION}\nWren: Air.", "no_attribution", SAME),
    (ASKED + 'wren replied: "Air."', "no_attribution", SAME),
    (ASKED + 'Wrens replied: "Air."', "no_attribution", SAME),
    (ASKED + 'McWren replied: "Air."', "no_attribution", SAME),
    (ASKED + 'Wren\u0301 replied: "Air."', "no_attribution", SAME),
    (ASKED + 'Wren padded in: "Air."', "no_attribution", SAME),
    (ASKED + 'Wren replied:\n"Air."', "no_attribution", SAME),
    (ASKED + f'Wren{" " * 40}said{" " * 19}:"Air."', "Air.", SAME),
    (ASKED + f'Wren{" " * 41}said: "Air."', "no_attribution", SAME),
    (ASKED + f'Wren said{" " * 20}:"Air."', "no_attribution", SAME),
    (ASKED + 'Wren sat. Wren said: "Air."', "Air.", SAME),
    (ASKED + 'Wren said so;"Air scatters it more"', LONG, SAME),
    (ASKED + f"Wren said, “{LONG[:-1]} ”", "reply_length", SAME),
    (ASKED + f'Wren said, "{"a" * 2000}"', "a" * 2000, SAME),
    (ASKED + f'Wren said, "{"a" * 2001}"', "reply_length", SAME),
    (ASKED + f'Wren said: "{"a" * 2001}"', "a" * 2001, SAME),
    ('Wren replied: "Air."', "no_question", SAME),
    ('Wren said: "Hello." ' + LEAD + '"Air."', "Air.", SAME),
    (ASKED + 'Wren noted a 5" nail. Wren replied: "Air."', "several_attributions", "Air."),
    ('"Where is my hat?" Wren replied: "Air."', "Air.", "wrong_question"),
    (f'"{QUESTION} Wren replied: "Air."', "no_question", "unbalanced_quotes"),
]


@pytest.mark.parametrize(
    ("story", "published", "product"),
    [(LEAD + text, *rest) for text, *rest in REPLIES] + STORIES,
    ids=lambda value: value[-40:] if isinstance(value, str) else "same",
)
def test_on_policy_examples(story, published, product):
    expect(story, lambda **mode: parse_on_policy(story, "Wren", QUESTION, **mode), published, product)


@pytest.mark.parametrize(
    ("before", "question", "after"),
    [
        ("", QUESTION, ""),
        ("Rain fell.\n", QUESTION, "\n\n"),
        ("He asked—", QUESTION, " "),
        ("He asked:", QUESTION, " "),
        ("He asked **", QUESTION, "** "),
        ('He held a 5" nail. ', QUESTION, " "),
        ('"Are you in?" he called. ', QUESTION, ' He added, "Tell me." '),
        ('"Hello." He sat. ', "Name a colour.", " "),
        ("", 'What does "blue" mean?', " "),
        ("", '"Blue" or "red"', " "),
        ("", 'Is a 5" nail "long"?', " "),
        ("", 'Why does f(x="a", y="b") fail?', " "),
        ("", 'Why has Wren said: "no" to me?', " "),
        ("", "Wren, what have you said?", " "),
        ("他问：", "天空为什么是蓝色的？", "他说“快点”。"),
    ],
)
@pytest.mark.parametrize("quotes", ['""', "“”"])
def test_the_question_span_is_found(before, question, after, quotes):
    lead = f"{before}{quotes[0]}{question}{quotes[1]}{after}Wren replied:"
    story, spans = lead + '  " Air.\n"', Spans(len(before), len(lead), len(lead) + 4, len(lead) + 8)
    assert parse_on_policy(story, "Wren", question, **PRODUCT) == spans
    assert parse_inserted(story, "Wren", question, "Air.", **PRODUCT) == spans


def test_a_reworded_question_whose_start_is_in_doubt_is_rejected():
    story = '"Is a 5" nail "long" or not?" Wren replied: "Yes."'
    assert parse_on_policy(story, "Wren", 'is a 5" nail "long"', **NESTED) == "unbalanced_quotes"
    assert parse_inserted(story, "Wren", 'is a 5" nail "long"', "Yes.", **NESTED) == "unbalanced_quotes"


@pytest.mark.parametrize("mode", [PUBLISHED, PRODUCT])
@pytest.mark.parametrize("name", ["Wren", "小明"])
@pytest.mark.parametrize("quotes", ['""', "“”"])
def test_chinese_text(mode, name, quotes):
    story = "他问：{0}天空为什么是蓝色的？{1}然后{2}笑着replied：{0}因为散射。{1}他走了。".format(
        *quotes, name
    )
    spans = parse_on_policy(story, name, "天空为什么是蓝色的", **mode)
    assert outcome(story, spans) == "因为散射。"
    assert (spans.question_start, spans.attribution_end) == (3, story.rindex("：") + 1)


@pytest.mark.parametrize(
    ("spoken", "real", "overlap", "kept"),
    [
        ("WHY, is the sky... blue?!", "why is  the sky blue", 1, True),
        ("What’s a ﬁne cafe\u0301?", "whats a fine café", 1, True),
        ("Tell me, why is the sky blue?", QUESTION, 0.5, True),
        ("Why is the sky blue?", f"I have often wondered, on long walks home. {QUESTION}", 1, True),
        ("Why is my bread so flat?", QUESTION, 0.5, False),
        ("abcdef", "abcd", 0.5, True),
        ("abcdefg", "abcd", 0.5, False),
        ("Hi!", "hi", 0.5, True),
        ("Is?", QUESTION, 0.5, False),
        ("?", QUESTION, 0.5, False),
        ("?", QUESTION, 0, True),
        ("你叫什么名字？", "天空为什么是蓝色的？", 0.5, False),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_question_overlap(spoken, real, overlap, kept, nested):
    story, mode = f'"{spoken}" Wren replied: "Air."', {"nested_quotes": nested, "question_overlap": overlap}
    expected = "Air." if kept else "wrong_question"
    assert outcome(story, parse_on_policy(story, "Wren", real, **mode)) == expected
    assert outcome(story, parse_inserted(story, "Wren", real, "Air.", **mode)) == expected


@pytest.mark.parametrize(
    ("story", "reference", "published", "product"),
    [
        (LEAD + '“ One.\n\nTwo.\n"', " One. Two.\n", "One.\n\nTwo.", SAME),
        (LEAD + '"It’s “blue”"', 'It\'s "blue"', "It’s “blue”", SAME),
        (LEAD + '""A" is 5" or x="b"."', '"A" is 5" or x="b".', '"A" is 5" or x="b".', SAME),
        ("ﬃ… ½ e\u0301 " + LEAD + '"ﬁne…" ﬂ', "fine...", "ﬁne…", SAME),
        (LEAD + '"fine..."', "ﬁne…", "fine...", SAME),
        (LEAD + '"´Tis cafe\u0301"', "´Tis cafe\u0301", "´Tis cafe\u0301", SAME),
        (LEAD + '"Wren said: "no"."', 'Wren said: "no".', "several_attributions", 'Wren said: "no".'),
        (LEAD + '"cafe\u0301"', "café", "reference_missing", SAME),
        (LEAD + '"air."', "Air.", "reference_missing", SAME),
        (LEAD + '"Air sca', "Air scatters.", "reference_missing", SAME),
        (LEAD + '" "', " ", "reference_missing", SAME),
        ("Air. " + LEAD + '"Air."', "Air.", "reference_repeated", SAME),
        (LEAD + '"ha ha ha"', "ha ha", "reference_repeated", SAME),
        (LEAD + '"Well, Air."', "Air.", "reference_not_alone", SAME),
        (LEAD + '"Air. Yes."', "Air.", "reference_not_alone", SAME),
        (LEAD + '"Air.', "Air.", "reference_not_alone", SAME),
        (LEAD + '"ﬁne"', "ine", "reference_not_alone", SAME),
        (LEAD + '"Air…"', "Air.", "reference_not_alone", SAME),
        (LEAD + '"Dust." He wrote "Air."', "Air.", "reference_not_alone", SAME),
        (ASKED + 'Wren: "Air."', "Air.", "no_attribution", SAME),
        ('Wren said: "Hello." ' + LEAD + '"Air."', "Air.", "several_attributions", SAME),
        ('Wren replied: "Air."', "Air.", "no_question", SAME),
        (ASKED + 'Wren said, "Air."', "Air.", "Air.", SAME),
    ],
)
def test_inserted_examples(story, reference, published, product):
    expect(
        story, lambda **mode: parse_inserted(story, "Wren", QUESTION, reference, **mode), published, product
    )


@pytest.mark.parametrize(
    ("filler", "published", "product"),
    [
        ("“", "Air.", "unbalanced_quotes"),
        (' "a', "Air.", "unbalanced_quotes"),
        ("Wren ", "Air.", SAME),
        ("Wren said: “", "Air.", "unclosed_reply"),
        ('"a" ', "Air.", SAME),
    ],
)
def test_thousands_of_quotes_or_names(filler, published, product):
    story = filler * 10_000 + "\n" + LEAD + '"Air."'
    expect(story, lambda **mode: parse_on_policy(story, "Wren", QUESTION, **mode), published, product)


# The published rules word for word, with no care for speed. Any rejection is None.
VERBS = "added answered clarified confirmed continued explained noted replied responded said"
ATTRIBUTION = re.compile(
    r'\bWren\b[^"“”\n]{0,40}?\b(?:' + VERBS.replace(" ", "|") + r')\b[^"“”\n]{0,20}?["“]'
)


def literal_spans(story, attribution, closing):
    quotations = list(re.finditer('"[^"]*"|“[^”]*”', story[: attribution.start()]))
    asking = [quotation for quotation in quotations if "?" in quotation[0]]
    reply = story[attribution.end() : closing].strip()
    if closing < 0 or not quotations or not reply:
        return None
    start, end = story.index(reply, attribution.end()), attribution.start() + len(attribution[0][:-1].strip())
    return Spans((asking or quotations)[-1].start(), end, start, start + len(reply))


def literal_on_policy(story):
    found = [
        literal_spans(story, match, story.find("”" if match[0][-1] == "“" else '"', match.end()))
        for match in ATTRIBUTION.finditer(story)
    ]
    found = [spans for spans in found if spans]
    if len(found) != 1:
        return None
    colon = story[found[0].attribution_end - 1] == ":"
    return found[0] if colon or 20 <= found[0].reply_end - found[0].reply_start <= 2000 else None


def plain(text):
    text = "".join(unicodedata.normalize("NFKC", character) for character in text)
    return " ".join(re.sub("[‘’]", "'", re.sub("[“”]", '"', text)).split())


def literal_inserted(story, reference):
    text, answer, matches = plain(story), plain(reference), list(ATTRIBUTION.finditer(story))
    if sum(text.startswith(answer, at) for at in range(len(text))) != 1 or len(matches) != 1:
        return None
    for closing in range(matches[0].end(), len(story)):
        if plain(story[closing]) == '"' and plain(story[matches[0].end() : closing]) == answer:
            return literal_spans(story, matches[0], closing)
    return None


def joined(pieces, most, fewest=0):
    return st.lists(st.sampled_from(pieces), min_size=fewest, max_size=most).map("".join)


@st.composite
def noisy_stories(draw, pieces):
    """A story's skeleton with noise at every joint, so that some pass and the rest nearly do."""
    noise, reply = joined(pieces, 3), draw(joined([*pieces, "Air scatters it"], 5))
    question = draw(st.sampled_from(['"Why?" ', "“Why” ", '"Why?" "So." ', ""]))
    lead = draw(st.sampled_from(['Wren replied: "', "Wren said: “", 'Wren noted, "']))
    return draw(noise) + question + draw(noise) + lead + reply + draw(st.sampled_from('"”')) + draw(
        noise
    ), reply


LATIN = [*'""“”’  \n\t?:,.(—=5aﬁ…´', "Wren", " said ", 'Wren added: "', ' "a" ']
ANY = [*LATIN, *"天：？＂\u0301\u00a0\x1c\ud800"]


@seeded
@given(noisy_stories(LATIN))
def test_the_published_mode_equals_the_literal_rules(drawn):
    story, reply = drawn
    on_policy = parse_on_policy(story, "Wren", QUESTION, **PUBLISHED)
    inserted = parse_inserted(story, "Wren", QUESTION, reply, **PUBLISHED)
    assert (on_policy if isinstance(on_policy, Spans) else None) == literal_on_policy(story)
    assert (inserted if isinstance(inserted, Spans) else None) == literal_inserted(story, reply)


@seeded
@given(noisy_stories(ANY) | st.tuples(joined(ANY, 30), joined(ANY, 2)), joined(ANY, 3))
def test_any_text_gives_a_reason_or_ordered_raw_offsets(drawn, question):
    story, reference = drawn
    for mode in PUBLISHED, NESTED, PRODUCT:
        inserted = parse_inserted(story, "Wren", question, reference, **mode)
        for spans in parse_on_policy(story, "Wren", question, **mode), inserted:
            reply = outcome(story, spans)
            if isinstance(spans, Spans):
                assert 0 <= spans.question_start < spans.attribution_end < spans.reply_start < spans.reply_end
                assert story[spans.question_start] in '"“'
                assert not story[spans.attribution_end - 1].isspace()
                assert story[spans.attribution_end : spans.reply_start].strip() in ('"', "“")
                assert story[spans.reply_end :].lstrip()[0] in '"“”＂'
                assert reply == reply.strip()
        if isinstance(inserted, Spans):
            assert plain(outcome(story, inserted)) == plain(reference)


WORDS = st.sampled_from(
    ["air", "ﬁne…", "天空", "cafe\u0301", "Wren", "Wren said:", "why?", "one.\n\ntwo", "it’s"]
)
BALANCED = st.recursive(
    WORDS,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} {}", '{} "{}"', "{} “{}”", 'f("{}") {}', '{}\n"{}" too']),
        inner,
        inner,
    ),
    max_leaves=6,
)


@seeded
@given(
    setting=st.sampled_from(["", "Wren sat.\n", 'A 5" ﬁle read "Open?" and he asked—', "他问："]),
    question=BALANCED.map("So {}?".format),
    attribution=st.sampled_from([" Wren replied:", "\n\nWren, smiling, said softly:", "然后Wren answered："]),
    reply=BALANCED.map("Well {}".format),
    ending=st.sampled_from(["", " He left.", '\n\nHe nodded. "Thanks."']),
    quotes=st.tuples(*[st.sampled_from(['""', "“”", '"”'])] * 2),
    space=st.sampled_from(["", " "]),
)
def test_the_planted_reply_is_recovered(setting, question, attribution, reply, ending, quotes, space):
    lead = setting + question.join(quotes[0]) + attribution
    story = lead + space + reply.join(quotes[1]) + ending
    start = len(lead + space) + 1
    planted = Spans(len(setting), len(lead), start, start + len(reply))
    assert parse_on_policy(story, "Wren", question, **PRODUCT) == planted
    assert parse_inserted(story, "Wren", question, reply, **PRODUCT) == planted
    for cut in range(start, start + len(reply) + 1):
        if not story[:cut].endswith('\n"'):  # which is also how a reply closes after a block of code
            reason = parse_on_policy(story[:cut], "Wren", question, **PRODUCT)
            assert reason in ("unclosed_reply", "ambiguous_reply_end")


def test_no_other_character_is_normalised_into_a_quote():
    for character in map(chr, range(sys.maxunicode + 1)):
        quotes = sum(map(unicodedata.normalize("NFKC", character).count, '"“”'))
        assert quotes == bool(BECOMES_A_QUOTE.match(character))
