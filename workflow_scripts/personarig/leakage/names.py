"""The choices that the settings offer and that the study's tables then hold."""

from typing import Literal

RecipeName = Literal["default", "published"]
AnswerKind = Literal["own", "frozen", "canned"]
ControlName = Literal["untrained", "positives_only", "inert_negatives"]
