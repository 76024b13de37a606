"""The compiler's side of a trace, which has all the shape rules. aot/commands/serve.c says what it
can be asked."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import tool
from ...errors import FAILED, ConstraintViolation, error_for


class Rejection(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Deriver:
    def __init__(self, flags: list[str], home: Path) -> None:
        self._process: Any = tool.start(["serve", *flags], home)

    def begin_anew(self) -> None:
        self._process.stdin.write("\n")

    def request(self, line: str) -> Any:
        process = self._process
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(line + "\n")
            process.stdin.flush()
        if not (reply := process.stdout.readline()):
            status, report = process.wait(), process.stderr.read().rstrip()
            text = report or "error: the compiler has stopped"
            raise error_for(status if status > 0 else FAILED, text, ConstraintViolation)
        answer = json.loads(reply)
        if type(answer) is dict and "error" in answer:
            raise Rejection(answer["status"], answer["error"])
        return answer


@contextlib.contextmanager
def started(flags: list[str], home: Path) -> Iterator[Deriver]:
    deriver = Deriver(flags, home)
    with contextlib.suppress(BrokenPipeError), deriver._process as process:
        try:
            yield deriver
        finally:
            process.terminate()
