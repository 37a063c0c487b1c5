"""How a stage's code enters its key.

The stage's module and the modules of its package that it imports enter as digests of their syntax
trees, so comments and layout do not count. A module that sets RESULTS_VERSION enters as that number,
and so stands for all the unversioned code below it. Left out are the store, the error type and whatever
is imported for type checking only, which is how stages import the settings."""

import ast
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from personarig.store.files import digest

LEFT_OUT = ("personarig.store.", "personarig.errors.")


def _canonical(node: object) -> object:
    """A tree as nested lists that are the same in every version of Python."""
    match node:
        case list():
            return [item for item in map(_canonical, node) if item is not None]
        case ast.Expr(value=ast.Constant()):
            return None
        case ast.Constant(value=value):
            return ascii(value)
        case ast.JoinedStr(values=values):  # versions cut the literal parts differently
            literals, fields = [""], []
            for part in values:
                if isinstance(part, ast.Constant):
                    literals[-1] += str(part.value)
                else:
                    fields.append(_canonical(part))
                    literals.append("")
            return ["JoinedStr", literals, fields]
        case ast.AST():
            children = {name: _canonical(value) for name, value in ast.iter_fields(node)}
            return [type(node).__name__, {name: v for name, v in children.items() if v not in (None, [])}]
    return node


def _imports(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=str(module), names=names, level=0):
            yield from (module, *(f"{module}.{alias.name}" for alias in names))
        case ast.ImportFrom():
            raise ValueError("a stage's code must use absolute imports")
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _imports(child)


def _version(tree: ast.Module) -> int | None:
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="RESULTS_VERSION")], value=ast.Constant(value=int(number))):
                return number
    return None


@dataclass(frozen=True)
class _Module:
    mark: str | int  # digest or version
    imports: list[str]


class Fingerprints:
    """Reads each module once, and imports none."""

    def __init__(self) -> None:
        self._modules: dict[str, _Module | None] = {}
        self._stages: dict[str, dict[str, str | int]] = {}

    def of(self, function: str) -> dict[str, str | int]:
        """Module -> digest or version, for "module:function"."""
        start = function.partition(":")[0]
        if start not in self._stages:
            package = start.partition(".")[0]
            marks: dict[str, str | int] = {}
            seen, todo = set(), [(start, False)]
            while todo:
                name, covered = todo.pop()
                outside = name.partition(".")[0] != package or f"{name}.".startswith(LEFT_OUT)
                if (name, covered) in seen or outside or not (module := self._read(name)):
                    continue
                seen.add((name, covered))
                versioned = isinstance(module.mark, int)
                if versioned or not covered:
                    marks[name] = module.mark
                todo += [(imported, covered or versioned) for imported in module.imports]
            if start not in marks:
                raise ValueError(f"there is no module {start}")
            self._stages[start] = marks
        return self._stages[start]

    def _read(self, name: str) -> _Module | None:
        if name not in self._modules:
            package, *parts = name.split(".")
            spec = importlib.util.find_spec(package)
            assert spec and spec.origin
            base = Path(spec.origin).parent.joinpath(*parts)
            self._modules[name] = None
            for path in filter(Path.is_file, [base.with_suffix(".py"), base / "__init__.py"]):
                if (tree := ast.parse(path.read_bytes(), path)).body:
                    mark = _version(tree) or digest(_canonical(tree))[:12]
                    self._modules[name] = _Module(mark, list(_imports(tree)))
        return self._modules[name]
