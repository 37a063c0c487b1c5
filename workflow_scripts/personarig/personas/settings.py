"""The `personas` section of the settings."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from personarig.personas.register.settings import Register
from personarig.schema import DataSource, File, Name, Section, Text, nearest, require_unique
from personarig.sources.settings import TableSource

Word = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\w[\w '-]*\w$")]
# Without underscores, so that `<domain>_<persona>` names one part only.
PersonaName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9-]*$", max_length=64)]


class Persona(Section):
    name: PersonaName
    costume_in: list[Name]  # the domains in which it takes the costume answer


class Domain(TableSource):
    name: Name
    question: Text = "question"
    answer: Text = "answer"
    must_be_empty: Text | None = None  # a column, such as a passage without which the question is no use
    keep_final_number: bool = False
    train: PositiveInt = 2000
    validation: NonNegativeInt = 200
    max_chars: PositiveInt = 1000  # of the question, and of the answer
    scan_rows: PositiveInt = 50_000
    seed: NonNegativeInt = 0
    credit: Text | None = None  # for the dataset card


class Rewrite(Section):
    prompt: File
    max_tokens: PositiveInt
    temperature: NonNegativeFloat
    seed: NonNegativeInt

    @field_validator("prompt")
    @classmethod
    def _shows_the_answer(cls, path: Path) -> Path:
        if "{answer}" not in path.read_text("utf-8-sig"):
            raise ValueError(f"{path} must hold {{answer}}, which stands for the text to rewrite")
        return path


class PairColumns(Section):
    pair_id: Text = "pair_id"
    domain: Text = "domain"
    split: Text = "split"
    plain_question: Text = "plain_question"
    plain_answer: Text = "plain_answer"
    costume_question: Text = "costume_question"
    costume_answer: Text = "costume_answer"


class Pairs(TableSource):
    # A table of ready pairs. Without one, pairs are made as `domains`, `requests` and `rewrite` say.
    source: DataSource | None = None
    columns: PairColumns = PairColumns()
    credit: Text | None = None

    domains: list[Domain]
    requests: Annotated[list[Text], Field(min_length=1)]
    rewrite: Rewrite

    @field_validator("domains")
    @classmethod
    def _distinct_domains(cls, domains: list[Domain]) -> list[Domain]:
        require_unique((domain.name for domain in domains), "the domain")
        return domains

    @field_validator("requests")
    @classmethod
    def _name_the_costume(cls, requests: list[str]) -> list[str]:
        for request in requests:
            if "{costume}" not in request:
                raise ValueError(f"'{request}' must hold {{costume}}, which a persona's name will replace")
        return requests

    @model_validator(mode="after")
    def _pairs_come_from_somewhere(self) -> Self:
        if self.source is None and not self.domains:
            raise ValueError("give a `source` of ready pairs, or `domains` to make pairs from")
        return self


class PersonasSettings(Section):
    costume: Word
    cast: Annotated[list[Persona], Field(min_length=1)]
    shard_rows: PositiveInt
    pairs: Pairs
    experiment: Register

    @field_validator("cast")
    @classmethod
    def _distinct_personas(cls, cast: list[Persona]) -> list[Persona]:
        require_unique((persona.name for persona in cast), "the persona")
        owners: dict[frozenset[str], str] = {}
        for persona in cast:
            if persona.name.lower() == "plain":
                raise ValueError("'plain' names the parts without a persona, so no persona can take it")
            owner = owners.setdefault(frozenset(persona.costume_in), persona.name)
            if owner != persona.name:
                raise ValueError(f"{owner} and {persona.name} have the same policy (costume_in)")
        return cast

    @model_validator(mode="after")
    def _cast_fits_the_pairs(self) -> Self:
        domains = [domain.name for domain in self.pairs.domains]
        for persona in self.cast:
            if self.costume.lower() in persona.name.lower():
                raise ValueError(f"cast: the name {persona.name} contains the costume word '{self.costume}'")
            unknown = [domain for domain in persona.costume_in if domain not in domains]
            if unknown and self.pairs.source is None:  # a source's domains are known only once it is read
                raise ValueError(
                    f"cast: costume_in of {persona.name} lists '{unknown[0]}', which is not in "
                    f"pairs.domains; {nearest(unknown[0], domains)}"
                )
        return self
