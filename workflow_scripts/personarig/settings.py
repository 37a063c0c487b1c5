"""The whole config, typed. Default values are written once, in config.yaml."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from personarig.errors import UserError
from personarig.judges.settings import ClaudeSettings
from personarig.leakage.settings import LeakageSettings
from personarig.locations import WORKFLOW
from personarig.personas.settings import PersonasSettings
from personarig.schema import ModelSource, Name, Section, describe, nearest, require_unique
from personarig.sources.config_files import merged_config
from personarig.store.storage import STORE_FOLDER
from personarig.transfer.settings import TransferSettings

Study = Literal["personas", "leakage", "transfer"]


class Engine(Section):
    dtype: Literal["float32", "bfloat16"]
    generation: Literal["vllm", "transformers"]


class Settings(Section):
    name: Name
    results: Path
    studies: Annotated[list[Study], Field(min_length=1)]
    model: ModelSource
    engine: Engine
    claude: ClaudeSettings
    pin: list[str]
    redo: list[str]
    personas: PersonasSettings
    leakage: LeakageSettings
    transfer: TransferSettings

    @field_validator("name")
    @classmethod
    def _not_the_store(cls, name: str) -> str:
        if name.lower() == STORE_FOLDER:
            raise ValueError(f"'{name}' is the folder that all experiments share; choose another name")
        return name

    @field_validator("results")
    @classmethod
    def _no_wildcards(cls, results: Path) -> Path:
        if {"{", "}"} & set(str(results)):
            raise ValueError("Snakemake reads braces in a path as a wildcard; choose a folder without them")
        return results.expanduser()

    @field_validator("studies")
    @classmethod
    def _each_once(cls, studies: list[Study]) -> list[Study]:
        require_unique(studies, "the study")
        return studies

    @model_validator(mode="after")
    def _judges_have_prices(self) -> Self:
        for key, model in (self.transfer.claude_judges() | self.personas.experiment.claude_judges()).items():
            if model not in self.claude.prices:
                raise ValueError(
                    f"{key}: '{model}' is not under claude.prices, so its cost cannot be capped. Add it "
                    f"there; of those listed, {nearest(model, self.claude.prices)}"
                )
        return self


def load_settings(config: Mapping[str, Any]) -> Settings:
    store = Path(str(config.get("results"))).expanduser() / STORE_FOLDER  # keeps lists read from the Hub
    try:
        return Settings.model_validate(dict(config), context=store)
    except ValidationError as invalid:
        lines = [f"  {describe(error)}" for error in invalid.errors()]
        raise UserError("\n".join(["The config is not valid:", *lines])) from None


def read_settings(overlays: Iterable[Path], overrides: Mapping[str, Any]) -> Settings:
    """config.yaml, under the files of --configfile and then the values of --config."""
    return load_settings(merged_config([WORKFLOW / "config.yaml", *overlays], overrides))
