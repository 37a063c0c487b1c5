"""YAML configs, read so that text stays text and no setting is lost in silence.

Snakemake's own loader reads `007` as 7, `010` as 8 and `no` as false, and lets a repeated key win."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml
from snakemake.utils import update_config

from personarig.errors import UserError
from personarig.schema import read_short_text

MAX_DEPTH = 16
MAX_VALUES = 100_000  # with every alias spelt out


class _Loader(yaml.CSafeLoader):
    """Knows null, true and false. Any other value is text, until its setting's type makes it a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        lines: dict[str, int] = {}
        for key, _ in node.value if not hasattr(node, "checked") else ():
            if (name := str(key.value)) in lines:
                problem = f"'{name:.60}' is set on line {lines[name]} already; join the two"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[name] = key.start_mark.line + 1
        node.checked = True  # from now on it holds what `<<` brought in too
        super().flatten_mapping(node)


for _tag, _words in {"null": "~|null|Null|NULL|", "bool": "(?i:true|false)", "merge": "<<"}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_words})$"), None)


def merged_config(paths: Iterable[Path | str], overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Later files win, and `overrides` over them all. Sections merge, and lists are replaced whole."""
    config: dict[str, Any] = {}
    for overlay in (*(read_config(Path(path)) for path in paths), overrides or {}):
        update_config(config, overlay)
    return config


def read_config(path: Path) -> dict[str, Any]:
    try:
        text = read_short_text(path)
        _check_size(text)
        config = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        has_tab = "\t" in "".join(text.split("\n")[line : line + 1])
        hint = "Indent with spaces, not tabs." if has_tab else ""
        if not has_tab and isinstance(error, yaml.scanner.ScannerError | yaml.parser.ParserError):
            hint = "Check the indents, and put text that holds `: `, a quote or a bracket in quotes."
        raise UserError(f"{path}, line {line + 1}: {error.problem}. {hint}".strip()) from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not YAML: {str(error).splitlines()[0]}") from None
    except ValueError as error:
        raise UserError(f"Cannot read a config: {error}") from None
    if not isinstance(config, dict):
        raise UserError(f"{path} must hold settings, written as `key: value`.")
    return config


def _check_size(text: str) -> None:
    count = 0.0
    sizes: dict[str | None, float] = {}  # by anchor
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = math.inf  # an alias within itself has no end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            problem = f"a config may have {MAX_DEPTH} levels and {MAX_VALUES:,} values at most"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
