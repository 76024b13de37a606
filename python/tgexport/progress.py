"""A line that says what an export is doing, once it has taken two seconds."""

import os
import sys
import threading
import time
from typing import Self

QUIET_SECONDS, TICK_SECONDS = 2, 0.2


def _is_watched() -> bool:
    """On a terminal, or in a notebook."""
    is_terminal = (
        sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    )
    return (is_terminal or "ipykernel" in sys.modules) and "TG_LOGS" not in os.environ


class Progress:
    def __init__(self) -> None:
        self.doing, self._start, self._stream = "", time.monotonic(), sys.stderr
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._tick, daemon=True)

    def _tick(self) -> None:
        width = 0
        while not self._ended.wait(TICK_SECONDS):
            if (seconds := time.monotonic() - self._start) >= QUIET_SECONDS:
                line = f"{seconds:.0f} s: {self.doing}".ljust(width)
                width = len(line)
                print("\r" + line, end="", file=self._stream, flush=True)
        if width:
            print("\r" + " " * width + "\r", end="", file=self._stream, flush=True)

    def __enter__(self) -> Self:
        if _is_watched():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        """Wipes the line."""
        self._ended.set()
        if self._thread.is_alive():
            self._thread.join()
