"""What rewriting.py makes of a function's syntax tree. The new code calls hooks/idioms.py.

def f(x):                     def f(x):
    if len(x) > 4:                def part():
        x = x[:4]                     nonlocal x
    return x                          if callee(len)(x) > 4:
                                          x = keyed(x)[:4]
                                  fork(mark, part)
                                  return x
"""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .stacks import PART

RUNTIME = "<tgexport>"  # a constant, which is replaced once it is compiled

_EXIT = "<exit>"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_READS_ITS_FRAME = {"super", "locals", "globals", "vars", "eval", "exec", "dir"}


class Mark(NamedTuple):
    """A statement or a comprehension, and what of it is cut out: the "one" statement, the "rest" of
    its block with it, or the body of the "loop"."""

    file: str
    line: int
    column: int
    kind: str

    @property
    def site(self) -> tuple[str, int]:
        return self.file, self.line


def mark_of(file: str, node: Any, kind: str) -> Mark:
    return Mark(file, node.lineno, node.col_offset, kind)


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if isinstance(node, _COMPREHENSIONS):
            yield from (
                inner.target for inner in ast.walk(node) if isinstance(inner, ast.NamedExpr)
            )
        elif not isinstance(node, _SCOPES):
            yield from _in_scope(ast.iter_child_nodes(node))


def _bound_in(statements: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in _in_scope(statements):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef) and node.name == PART:
            names.update(*(line.names for line in node.body if isinstance(line, ast.Nonlocal)))
        else:
            names.update(filter(None, [getattr(node, "name", None), getattr(node, "rest", None)]))
    return names - {PART, _EXIT}


def can_be_cut(function: Any, statement: ast.stmt, kind: str) -> bool:
    scope = _in_scope(function.body if kind == "rest" else [statement])
    return not any(
        isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)
        or (isinstance(node, ast.Name) and node.id in ("locals", "vars", "eval", "exec"))
        for node in scope
    )


def _name(text: str, context: type[Any] = ast.Load) -> ast.Name:
    return ast.Name(text, context())


def _helper(name: str, *arguments: Any) -> ast.Call:
    values = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(ast.Attribute(ast.Constant(RUNTIME), name, ast.Load()), values, [])


def _mark_value(mark: Mark) -> ast.Call:
    return _helper("Mark", *mark)


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _located(node: Any, like: Any) -> Any:
    return ast.fix_missing_locations(ast.copy_location(node, like))


def _at_start(node: Any, statement: Any) -> Any:
    """Python would put a call that spans several lines on the last."""
    start = ast.Pass(lineno=statement.lineno, col_offset=statement.col_offset)
    start.end_lineno, start.end_col_offset = start.lineno, start.col_offset + 1
    return _located(node, start)


def _leaving(way: str, value: ast.expr | None = None) -> ast.Return:
    return ast.Return(ast.Tuple([ast.Constant(way), value or ast.Constant(None)], ast.Load()))


class _Exits(ast.NodeTransformer):
    """Makes each way out of some statements a return, which says what way it was."""

    def __init__(self) -> None:
        self.ways: set[str] = set()
        self._loop_depth = 0

    def visit(self, node: Any) -> Any:
        if isinstance(node, (*_SCOPES, ast.expr)):
            return node
        if isinstance(node, ast.For | ast.While):
            self._loop_depth += 1
            node.body = [self.visit(statement) for statement in node.body]
            self._loop_depth -= 1
            node.orelse = [self.visit(statement) for statement in node.orelse]
            return node
        if (
            isinstance(node, ast.Return)
            or isinstance(node, ast.Break | ast.Continue)
            and not self._loop_depth
        ):
            self.ways.add(way := type(node).__name__.lower())
            return _located(_leaving(way, getattr(node, "value", None)), node)
        return self.generic_visit(node)


def _if_exit_is(way: str, body: list[Any], otherwise: Any = ()) -> ast.If:
    test = ast.Compare(
        ast.Subscript(_name(_EXIT), ast.Constant(0), ast.Load()), [ast.Eq()], [ast.Constant(way)]
    )
    return ast.If(test, body, [*otherwise])


def _take_exit(way: str) -> ast.If:
    value = ast.Subscript(_name(_EXIT), ast.Constant(1), ast.Load())
    statement = {"return": ast.Return(value), "break": ast.Break(), "continue": ast.Continue()}
    return _if_exit_is(way, [statement[way]])


class Transformer(ast.NodeTransformer):
    def __init__(self, file: str, marks: set[Mark]) -> None:
        self._file, self._marks = file, marks
        self._function: Any = None
        self._globals: set[str] = set()

    def _mark(self, node: Any, kind: str) -> Mark | None:
        mark = mark_of(self._file, node, kind) if hasattr(node, "lineno") else None
        return mark if mark in self._marks else None

    def visit_FunctionDef(self, node: Any) -> Any:
        node.decorator_list, node.args = (
            [*map(self.visit, node.decorator_list)],
            self.visit(node.args),
        )
        outer = self._function, self._globals
        declarations = [n for n in _in_scope(node.body) if isinstance(n, ast.Global | ast.Nonlocal)]
        self._function = node
        self._globals = {
            name for n in declarations if isinstance(n, ast.Global) for name in n.names
        }
        # The variables must stay the function's, also if only a part of it assigns to them.
        targets: list[Any] = [_name(name, ast.Store) for name in sorted(_bound_in(node.body))]
        unreached = (
            [ast.If(ast.Constant(False), [ast.Assign(targets, ast.Constant(None))], [])]
            if targets
            else []
        )
        body = self._block([*node.body, ast.Return(None)])
        node.body = [*declarations, *(_located(n, node) for n in unreached), *body]
        self._function, self._globals = outer
        return node

    def visit_Global(self, node: Any) -> Any:
        return _located(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_ClassDef(self, node: Any) -> Any:
        kinds = ast.FunctionDef, ast.ClassDef
        node.body = [self.visit(line) if isinstance(line, kinds) else line for line in node.body]
        return node

    def visit_AnnAssign(self, node: Any) -> Any:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.generic_visit(_located(plain, node))

    def generic_visit(self, node: Any) -> Any:
        for name, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                is_round = name == "body" and isinstance(node, ast.For | ast.While)
                setattr(node, name, self._block([*value, *[ast.Continue()] * is_round]))
            elif isinstance(value, list):
                value[:] = [self.visit(v) if isinstance(v, ast.AST) else v for v in value]
            elif isinstance(value, ast.AST):
                setattr(node, name, self.visit(value))
        return node

    def _part(self, body: list[Any], like: Any, *parameters: str) -> tuple[Any, set[str]]:
        """Statements as a function, and the ways in which they may be left."""
        exits, bound = _Exits(), _bound_in(body)
        declarations = [
            kind(sorted(names))
            for kind, names in ((ast.Global, self._globals), (ast.Nonlocal, bound - self._globals))
            if names
        ]
        end = _leaving("on")
        lines = [*declarations, *map(exits.visit, body), end]
        return _located(
            ast.FunctionDef(PART, _parameters(*parameters), lines, []), like
        ), exits.ways  # type: ignore[arg-type]

    def _forked(self, mark: Mark, body: list[Any], like: Any) -> list[Any]:
        part, ways = self._part(body, like)
        call = ast.Assign(
            [_name(_EXIT, ast.Store)], _helper("fork", _mark_value(mark), _name(PART))
        )
        return [part, *(_at_start(n, like) for n in (call, *map(_take_exit, sorted(ways))))]

    def _own_lists(self) -> tuple[str, ...]:
        """The variables that begin as lists which nothing else has."""
        assignments = [
            n for n in _in_scope(self._function.body) if isinstance(n, ast.Assign | ast.AnnAssign)
        ]
        pairs = [
            (getattr(n, "targets", [getattr(n, "target", None)]), n.value) for n in assignments
        ]
        pairs = [(targets[0], value) for targets, value in pairs if len(targets) == 1]
        for target, value in pairs:
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs += zip(target.elts, value.elts, strict=False)
        return tuple(t.id for t, v in pairs if isinstance(t, ast.Name) and isinstance(v, ast.List))

    def _rolled(self, mark: Mark, node: Any) -> list[Any]:
        if isinstance(node, ast.For):
            first: Any = ast.Assign([node.target], _name(PART))
        else:
            first = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Pass()], [])
        part, ways = self._part([_located(first, node), *node.body], node, PART)
        items = node.iter if isinstance(node, ast.For) else None
        call = ast.Assign(
            [_name(_EXIT, ast.Store)],
            _helper(
                "loop", _mark_value(mark), items, _name(PART), self._own_lists(), bool(node.orelse)
            ),
        )
        rest = [_take_exit("return")] * ("return" in ways)
        rest += [_if_exit_is("on", node.orelse)] if node.orelse else []
        if isinstance(node, ast.While):  # only now, so that it is not taken for the model's own
            first.body = [_located(_leaving("done"), node)]
        return [part, *(_at_start(n, node) for n in (call, *rest))]

    def _block(self, statements: list[Any], may_take_rest: bool = True) -> list[Any]:
        lines: list[Any] = []
        for position, statement in enumerate(statements):
            if (position or may_take_rest) and (mark := self._mark(statement, "rest")):
                return lines + self._forked(
                    mark, self._block(statements[position:], False), statement
                )
            loop, one = self._mark(statement, "loop"), self._mark(statement, "one")
            new = self.visit(statement)
            own = (
                self._rolled(loop, new) if loop and isinstance(new, ast.For | ast.While) else [new]
            )
            lines += self._forked(one, own, statement) if one else own
        return lines

    def visit_ListComp(self, node: Any) -> Any:
        self.generic_visit(node)
        if not (mark := self._mark(node, "loop")):
            return node
        clause = node.generators[0]
        items, clause.iter = clause.iter, ast.Tuple([_name(PART)], ast.Load())
        function = ast.Lambda(_parameters(PART), _located(ast.ListComp(node.elt, [clause]), node))
        return _located(
            _helper("collect", _mark_value(mark), items, function, isinstance(node, ast.ListComp)),
            node,
        )

    visit_GeneratorExp = visit_ListComp

    def visit_Call(self, node: Any) -> Any:
        self.generic_visit(node)
        name = getattr(node.func, "id", None)
        parameters = self._function and [
            *self._function.args.posonlyargs,
            *self._function.args.args,
        ]
        if name == "super" and not node.args and parameters:  # a part has no `self` of its own
            node.args = [_name("__class__"), _name(parameters[0].arg)]
        if name not in _READS_ITS_FRAME:
            node.func = _located(_helper("callee", node.func), node.func)
        return node

    def visit_Subscript(self, node: Any) -> Any:
        self.generic_visit(node)
        node.value = _located(_helper("keyed", node.value), node.value)
        return node

    def visit_Compare(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node.ops[-1], ast.In | ast.NotIn):
            node.comparators[-1] = _located(_helper("keyed", node.comparators[-1]), node)
        return node

    def visit_JoinedStr(self, node: Any) -> Any:
        for value in node.values:
            if isinstance(value, ast.FormattedValue):
                value.value = self.visit(value.value)
        return _located(_helper("text", _helper("begin_text"), node), node)

    def visit_BinOp(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and isinstance(getattr(node.left, "value", None), str):
            return _located(_helper("percent", node.left, node.right), node)
        return node

    def visit_MatchValue(self, node: Any) -> Any:
        return node
