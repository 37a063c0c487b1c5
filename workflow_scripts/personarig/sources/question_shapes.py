"""Where a table keeps its questions: in a named column, or in the shape of a known chat corpus."""

import unicodedata
from collections.abc import Mapping

from personarig.errors import UserError
from personarig.sources.columns import Column, Part, dotted, plain_name

USUAL_NAMES = ("question", "prompt", "instruction", "query", "text", "questions", "prompts")
# A list of turns -> the keys of a turn's text and of its speaker.
TURN_LISTS = {
    "conversation": ("content", "role"),
    "messages": ("content", "role"),
    "conversations": ("value", "from"),
}
ASKERS = ("user", "human", "prompter")
# What corpora say about a row, under the names that WildChat, LMSYS and Open Assistant use.
FACTS = {
    "language": ("language", "lang"),
    "toxic": ("toxic", "openai_moderation.0.flagged"),
    "toxicity": ("detoxify.toxicity",),
    "deleted": ("deleted",),
}
TOXICITY_LIMIT = 0.5
LANGUAGE_CODES = {
    "ar": "arabic",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "ja": "japanese",
    "ko": "korean",
    "nl": "dutch",
    "pl": "polish",
    "pt": "portuguese",
    "ru": "russian",
    "zh": "chinese",
}


def question_columns(part: Part, chosen: str | None, setting: str) -> dict[str, Column]:
    """The columns to read: "text", and whatever tells which rows to leave out."""
    names = {"text": chosen} if chosen else _recognise(part, setting)
    if part.has("parent_id") and part.has("role"):  # one message a row
        names |= {"parent": "parent_id", "speaker": "role"}
    for fact, spellings in FACTS.items():
        if name := next(filter(part.has, spellings), None):
            names[fact] = name
    return {key: Column(name, f"{setting}.column") for key, name in names.items()}


def first_turn(row: Mapping[str, str]) -> str | None:
    """The text with which a user opened the chat, or None if the row is something else."""
    text, speaker = row["text"], row.get("speaker", "user")
    if speaker.lower() == "system":
        text, speaker = row.get("next_text", ""), row.get("next_speaker", "")
    if speaker.lower() not in ASKERS or row.get("parent"):
        return None
    return unicodedata.normalize("NFC", text.strip())  # an accent has two spellings, which look the same


def is_flagged(row: Mapping[str, str]) -> bool:
    marked = any(row.get(fact, "").strip().lower() in ("true", "yes", "1") for fact in ("toxic", "deleted"))
    try:
        return marked or float(row.get("toxicity") or 0) > TOXICITY_LIMIT
    except ValueError:  # no score
        return marked


def is_in_language(row: Mapping[str, str], language: str | None) -> bool:
    stated = _language_name(row.get("language", ""))
    return not language or not stated or stated == _language_name(language)


def _language_name(language: str) -> str:
    name = language.strip().lower().replace("_", "-").partition("-")[0]
    return LANGUAGE_CODES.get(name, name)


def _recognise(part: Part, setting: str) -> dict[str, str]:
    if len(usual := [name for name in USUAL_NAMES if part.has(name)]) > 1:
        raise UserError(
            f"{part.where} could keep its questions in '{usual[0]}' or '{usual[1]}'. "
            f"Set {setting}.column to one of them."
        )
    if usual:
        return {"text": usual[0]}
    for turns, (text, speaker) in TURN_LISTS.items():
        if part.has(f"{turns}.0.{text}") and part.has(f"{turns}.0.{speaker}"):
            return {
                "text": f"{turns}.0.{text}",
                "speaker": f"{turns}.0.{speaker}",
                "next_text": f"{turns}.1.{text}",
                "next_speaker": f"{turns}.1.{speaker}",
            }
    # A sentence in place of a name is a title, or the first question of a file without a header.
    only = dotted(part.routes[0])
    is_name = len(only.split()) <= 2 and not only.endswith(("?", ".", "!"))
    if len(part.routes) == 1 and is_name and plain_name(only).split("_")[-1] != "id":
        return {"text": only}
    raise UserError(
        f"Cannot tell where {part.where} keeps its questions. {part.describe_columns()} Set {setting}.column "
        "to one of them. If the file has no header, add one, or save it as .txt with a question on each line."
    )
