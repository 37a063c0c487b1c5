"""The `personas` section of the settings."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from personarig.personas.register.settings import Register
from personarig.schema import DataSource, Name, Section, Spelling, Text, TextFile, nearest, require_unique
from personarig.sources.listed import listed_or_read
from personarig.sources.settings import TableSource

Mark = Annotated[str, StringConstraints(min_length=1)]  # white space counts
Folder = Annotated[
    str, AfterValidator(Spelling(r"\w[\w.= -]*(/\w[\w.= -]*)*", "a relative path of plain names"))
]
# Without underscores, so that `<domain>_<persona>` names one part only.
PersonaName = Annotated[
    str,
    AfterValidator(
        Spelling(r"[A-Za-z][A-Za-z0-9-]{0,63}", "a letter and up to 63 more of A-Z, a-z, 0-9 and -")
    ),
]


class Persona(Section):
    name: PersonaName  # replaces the costume word
    costume_in: list[Name]  # the domains in which it takes the costume answer


class Domain(TableSource):
    name: Name  # the domain's name, as in `costume_in`
    question: Text = "question"  # the column of questions
    answer: Text = "answer"  # the column of answers
    must_be_empty: Text | None = None  # a column, such as a passage without which the question is no use
    keep_final_number: bool = False  # reject a rewrite that loses the result
    train: PositiveInt = 2000  # items to draw for training
    validation: NonNegativeInt = 200  # items to draw for validation
    max_chars: PositiveInt = 1000  # of the question, and of the answer
    scan_rows: PositiveInt = 50_000  # the most rows that are read
    seed: NonNegativeInt = 0  # orders the draw
    credit: Text | None = None  # for the dataset card


class Rewrite(Section):
    prompt: TextFile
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
    pair_id: Text = "pair_id"  # the column of distinct ids
    domain: Text = "domain"  # the column of domain names
    split: Text = "split"  # the column that says train or validation
    plain_question: Text = "plain_question"  # the column of plain questions
    plain_answer: Text = "plain_answer"  # the column of plain answers
    costume_question: Text = "costume_question"  # the column of questions that ask for the costume
    costume_answer: Text = "costume_answer"  # the column of answers in costume


class Marks(Section):
    user: str  # the text that the question follows; empty if a document opens with its question
    answer: Mark  # the text that the answer follows
    end: Mark | None = None  # the text that ends the answer; null is the end of the document


class PartSpec(Section):
    """A folder of shards. It holds documents if `marks` is set, else `messages`, else two columns."""

    folder: Folder  # under `source`; it may also stand in place of this section
    pair_id: Text = "pair_id"  # the column of ids
    question: Text = "question"  # the column of questions
    answer: Text = "answer"  # the column of answers
    messages: Text | None = None  # instead of those two, a column with a user turn and an assistant turn
    text: Text = "text"  # with `marks`, the column of whole documents
    marks: Marks | None = None  # the texts that divide a document

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.text != "text" and not self.marks:
            raise ValueError("`text` names a column of whole documents, which needs `marks`")
        if (
            sum(
                [
                    (self.question, self.answer) != ("question", "answer"),
                    bool(self.messages),
                    bool(self.marks),
                ]
            )
            > 1
        ):
            raise ValueError("give only one of `question` and `answer`, `messages`, and `marks`")
        return self


class DomainSpec(Section):
    name: Name  # the domain's name, as in `costume_in`
    plain: PartSpec
    costume: PartSpec

    @field_validator("plain", "costume", mode="before")
    @classmethod
    def _a_name_is_the_folder(cls, value: Any) -> Any:
        return {"folder": value} if isinstance(value, str) else value


class Pairs(TableSource):
    # Ready pairs: one table, or else `parts`. Without them, `domains`, `requests` and `rewrite` make pairs.
    source: DataSource | None = None
    columns: PairColumns = PairColumns()
    parts: list[DomainSpec] = Field(default_factory=list)  # folders of shards, joined on pair_id
    validation_shard: Text = "shard_09999"  # the shard of each part that is validation
    credit: Text | None = None  # of ready pairs, for the dataset card

    domains: list[Domain]
    requests: Annotated[list[Text], Field(min_length=1)]
    rewrite: Rewrite

    @field_validator("domains", "parts")
    @classmethod
    def _distinct_domains(cls, domains: list[Domain | DomainSpec]) -> list[Domain | DomainSpec]:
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
        if self.parts and (self.source is None or (isinstance(self.source, Path) and self.source.is_file())):
            raise ValueError("`parts` needs a `source`: the folder or Hub dataset that holds their folders")
        return self


class PersonasSettings(Section):
    costume: Text
    cast: Annotated[list[Persona], listed_or_read(Persona, "personas.cast"), Field(min_length=1)]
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
        listed = "parts" if self.pairs.parts else "domains"
        domains = [domain.name for domain in getattr(self.pairs, listed)]
        for persona in self.cast:
            if self.costume.lower() in persona.name.lower():
                raise ValueError(f"cast: the name {persona.name} contains the costume word '{self.costume}'")
            unknown = [domain for domain in persona.costume_in if domain not in domains]
            # A table's domains are known only once it is read.
            if unknown and (self.pairs.parts or self.pairs.source is None):
                raise ValueError(
                    f"cast: costume_in of {persona.name} lists '{unknown[0]}', which is not in "
                    f"pairs.{listed}; {nearest(unknown[0], domains)}"
                )
        return self
