"""Recompiles a function of the model from its source, for as long as a trace lasts.

Python gives a tracer no say in `int(n)`, `range(n)` or `d.get(n)`, and no way to run a statement
twice. So a function that asks something of a size gets each call routed through idioms.py, and the
statements that are marked become functions of their own, for forks.py and loops.py to run.
"""

import ast
import contextlib
import copy
import dis
import functools
import gc
import itertools
import linecache
import pickle
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from .stacks import PART, is_part
from .syntax import RUNTIME, Mark, Transformer, can_be_cut, mark_of

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOPS = (ast.For, ast.While)
_GET_ITER = dis.opmap["GET_ITER"]


class Place(NamedTuple):
    """Where a frame is."""

    file: str
    span: tuple[int, int, int, int]
    nodes: list[Any]  # that hold it, from the module inwards


def _span_of(node: Any) -> tuple[int, int, int, int]:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _holds(node: Any, span: tuple[int, int, int, int]) -> bool:
    if not hasattr(node, "lineno"):
        return any(_holds(child, span) for child in ast.iter_child_nodes(node))
    first = [*getattr(node, "decorator_list", ()), node][0]
    return _span_of(first)[:2] <= span[:2] and span[2:] <= _span_of(node)[2:]


@functools.lru_cache(maxsize=64)
def _parsed(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


def _key_of(code: CodeType) -> Any:
    columns = (
        c or 0 for line, _, c, end in code.co_positions() if end and line == code.co_firstlineno
    )
    return code.co_name, code.co_firstlineno, code.co_name == "<lambda>" and min(columns, default=0)


def _likeness(code: CodeType) -> Any:
    """Differs if the file has changed since it was imported."""
    constants = {repr(c) for c in code.co_consts if not isinstance(c, CodeType | frozenset)}
    return code.co_names, code.co_varnames, code.co_freevars, constants, len(code.co_code)


def _with_runtime(code: CodeType, runtime: Any) -> CodeType:
    def replaced(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_runtime(constant, runtime)
        return runtime if type(constant) is str and constant == RUNTIME else constant

    return code.replace(co_consts=tuple(map(replaced, code.co_consts)))


def _alone(nodes: list[Any], unit: ast.stmt) -> ast.Module:
    """A module with just the imports, and the classes around the unit."""
    for outer in reversed(nodes[1:]):
        (shell := copy.copy(outer)).body = [unit]
        unit = shell
    imports = [
        node for node in _top_level(nodes[0].body) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    return ast.Module([*imports, unit], [])


def _top_level(statements: list[Any]) -> Iterator[Any]:
    for node in statements:
        yield node
        if not isinstance(node, _SCOPES):
            yield from _top_level(
                [c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.expr)]
            )


def _functions_with(codes: list[CodeType], frame: FrameType) -> list[FunctionType]:
    """The collector knows them all, but takes long: so a name is tried first."""
    first, *rest = frame.f_code.co_qualname.partition(".<locals>")[0].split(".")
    found = frame.f_globals.get(first)
    for name in rest:
        found = getattr(found, "__dict__", {}).get(name)
    while found is not None and getattr(found, "__code__", None) is not codes[0]:
        found = getattr(found, "__wrapped__", getattr(found, "fget", None))
    if isinstance(found, FunctionType):
        return [found]
    return [f for f in gc.get_referrers(*codes) if isinstance(f, FunctionType)]


class Unit:
    """A function that lies in no other, with all those in it."""

    def __init__(self, place: Place, depth: int) -> None:
        self.file, self.node = place.file, place.nodes[depth]
        self.outer = [n for n in place.nodes[:depth] if isinstance(n, ast.Module | ast.ClassDef)]
        self.plain = {_key_of(code): code for code in self.compiled(self.node)}
        self.pickled = pickle.dumps(self.node)  # for copies, which deepcopy is slow to make
        self.originals: dict[FunctionType, CodeType] = {}
        self.sought: set[CodeType] = set()

    def compiled(self, node: ast.stmt, runtime: Any = None) -> list[CodeType]:
        module = compile(_alone(self.outer, node), self.file, "exec", dont_inherit=True)
        return [code for code in _codes_in(_with_runtime(module, runtime)) if not is_part(code)]

    def matches(self, code: CodeType) -> bool:
        plain = self.plain.get(_key_of(code))
        return plain is not None and _likeness(plain) == _likeness(code)


class Rewriter:
    def __init__(self, runtime: Any) -> None:
        self.marks: set[Mark] = set()
        self._runtime = runtime
        self._units: dict[tuple[str, int], Unit] = {}
        self._trees: dict[str, ast.Module | None] = {}
        self._own: set[CodeType] = set()  # the code that has been made here
        self._unit_of: dict[Mark, Unit] = {}

    def _place_of(self, frame: FrameType) -> Place | None:
        file = frame.f_code.co_filename
        if file not in self._trees:
            linecache.checkcache(file)
            self._trees[file] = _parsed("".join(linecache.getlines(file, frame.f_globals)))
        line, end_line, column, end = [*frame.f_code.co_positions()][frame.f_lasti // 2]
        if line is None or end_line is None or column is None or end is None:
            return None
        span, nodes, node = (line, column, end_line, end), [], self._trees[file]
        while node:
            nodes.append(node)
            node = next((c for c in ast.iter_child_nodes(node) if _holds(c, span)), None)  # type: ignore[assignment]
        return Place(file, span, nodes) if len(nodes) > 1 else None

    def _unit_at(self, place: Place) -> Unit:
        depths = [d for d, node in enumerate(place.nodes) if isinstance(node, ast.stmt)]
        depth = next((d for d in depths if isinstance(place.nodes[d], _SCOPES[:2])), depths[-1])
        key = place.file, place.nodes[depth].lineno
        if key not in self._units:
            self._units[key] = Unit(place, depth)
        return self._units[key]

    def _install(self, unit: Unit) -> None:
        if not unit.originals:
            return
        tree = Transformer(unit.file, self.marks).visit(pickle.loads(unit.pickled))
        codes = unit.compiled(ast.fix_missing_locations(tree), self._runtime)
        self._own.update(inner for code in codes for inner in (code, *_codes_in(code)))
        by_key = {_key_of(code): code for code in codes}
        for function, original in unit.originals.items():
            code = by_key.get(_key_of(original))
            if code and code.co_freevars == original.co_freevars:
                function.__code__ = code

    def rewrite(self, frames: list[FrameType]) -> bool:
        """The function of the first frame, which the others have called. False if nothing is
        new."""
        if not frames or frames[0].f_code in self._own or not (place := self._place_of(frames[0])):
            return False
        unit, found = self._unit_at(place), []
        # A function that is made during the call comes from the code of the one that makes it.
        codes = [f.f_code for f in frames if f.f_code.co_filename == place.file]
        named = frames[0].f_code.co_qualname.partition(".<locals>")[0]
        codes = [c for c in codes if c.co_qualname.partition(".<locals>")[0] == named][::-1]
        if codes := [code for code in codes if code not in unit.sought and unit.matches(code)]:
            unit.sought.update(codes)
            found = [f for f in _functions_with(codes, frames[0]) if f not in unit.originals]
        unit.originals |= {function: function.__code__ for function in found}
        if found:
            self._install(unit)
        return bool(found)

    def marks_around(self, frame: FrameType) -> Iterator[Mark]:
        """What could run more than once, from the innermost statement outwards."""
        code = frame.f_code
        if code.co_name[0] == "<" and code.co_name != PART or not (place := self._place_of(frame)):
            return
        statements = [node for node in place.nodes if isinstance(node, ast.stmt)]
        scopes = [i for i, node in enumerate(statements) if isinstance(node, _SCOPES)]
        if not scopes:
            return
        function, statements = statements[scopes[-1]], statements[scopes[-1] + 1 :]
        # What one side raises may be caught.
        tries = [i for i, node in enumerate(statements) if getattr(node, "handlers", None)]
        for node in reversed(statements[: tries[0] + 1] if tries else statements):
            for kind in ("loop", "one", "rest")[not isinstance(node, _LOOPS) :]:
                if can_be_cut(function, node, kind):
                    self._unit_of[mark := mark_of(place.file, node, kind)] = self._unit_at(place)
                    yield mark

    def handles(self, frame: FrameType, problem: BaseException) -> bool:
        """Whether the frame is in a `try` that would catch the problem, and go on."""
        nodes = place.nodes if (place := self._place_of(frame)) else []
        for node, inner in itertools.pairwise(nodes):
            for handler in (
                node.handlers if isinstance(node, ast.Try) and inner in node.body else ()
            ):
                kinds = ast.unparse(handler.type) if handler.type else "BaseException"
                with contextlib.suppress(Exception):
                    is_caught = isinstance(problem, eval(kinds, frame.f_globals, frame.f_locals))
                    if is_caught and not isinstance(handler.body[-1], ast.Raise):
                        return True
        return False

    def loop_at(self, frame: FrameType) -> Mark | None:
        """The `for` or the comprehension for which the frame is taking an iterator."""
        if not (place := self._place_of(frame)):
            return None
        functions = [node for node in place.nodes if isinstance(node, _SCOPES)]
        for node in reversed(place.nodes):
            clauses = getattr(node, "generators", [node])
            if not isinstance(node, ast.For | ast.ListComp | ast.GeneratorExp) or len(clauses) > 1:
                continue
            is_taking = frame.f_code.co_code[frame.f_lasti] == _GET_ITER
            if is_taking and place.span in (_span_of(node), _span_of(clauses[0].iter)):
                if isinstance(node, ast.For) and not can_be_cut(functions[-1], node, "loop"):
                    return None
                self._unit_of[mark := mark_of(place.file, node, "loop")] = self._unit_at(place)
                return mark
        return None

    def set_mark(self, mark: Mark, is_set: bool) -> None:
        (self.marks.add if is_set else self.marks.discard)(mark)
        if unit := self._unit_of.get(mark):
            self._install(unit)

    def restore(self) -> None:
        for unit in self._units.values():
            for function, original in unit.originals.items():
                function.__code__ = original
