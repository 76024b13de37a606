"""Opens a .tgx or a .so, through libtgrt."""

import ctypes as c
import functools
import json
import mmap
import os
import tempfile
from collections.abc import Callable
from typing import Any

from . import abi, tool
from .errors import FAILED, Error, error_for


def _advice(path: str) -> str:
    """An export loads files from the temporary folder, which the user did not choose."""
    folder = tempfile.gettempdir()
    is_barred = path.startswith(folder + os.sep) and os.statvfs(folder).f_flag & os.ST_NOEXEC
    return f"; {folder} is mounted noexec, and TMPDIR names another place" if is_barred else ""


@functools.cache
def _libtgrt() -> Any:
    path = tool.loader()
    try:
        libtgrt = c.CDLL(path)
    except OSError as problem:
        raise Error(f"error: cannot load libtgrt: {problem}{_advice(path)}") from None
    libtgrt.tg_package_error.restype = c.c_char_p
    libtgrt.tg_package_functions.restype = c.POINTER(abi.Functions)
    return libtgrt


class Library:
    """Keeps its file open, so that it can be pickled after the path has gone."""

    def __init__(self, source: str | bytes) -> None:
        """Takes a path, or the bytes of a file."""
        # How to free each instance and state, by its address. The collector might finalise this
        # before their owners, so it frees the rest.
        self.freers: dict[int | None, Callable[[], None]] = {}
        self._package, self._descriptor = c.c_void_p(), c.c_int(-1)
        self._archive, self.name = -1, "model.so"
        self._libtgrt = libtgrt = _libtgrt()
        path, data = ("", source) if isinstance(source, bytes) else (source, b"")
        if not isinstance(source, bytes):
            open(path, "rb").close()  # for Python's own FileNotFoundError and the like
        status = libtgrt.tg_package_open_shared(
            os.fsencode(path) or None,
            data,
            c.c_size_t(len(data)),
            c.byref(self._descriptor),
            c.byref(self._package),
        )
        if status:
            problem = os.fsdecode(libtgrt.tg_package_error(self._package))
            raise error_for(status, problem + (_advice(path) if status == FAILED else ""))
        if path.endswith(".tgx"):  # which has the graph too
            self._archive, self.name = os.open(path, os.O_RDONLY), os.path.basename(path)
        self.functions = libtgrt.tg_package_functions(self._package).contents
        self.manifest: dict[str, Any] = json.loads(self.functions.manifest())
        self.can_cancel = bool(self.functions.instance_cancel)
        self.has_state_objects = bool(self.functions.state_new)
        self.entries: list[dict[str, Any]] = self.manifest.get("entries") or [self.manifest]

    @property
    def source(self) -> str:
        """A path at which another process can read it."""
        descriptor = self._archive if self._archive >= 0 else self._descriptor.value
        return f"/proc/{os.getpid()}/fd/{descriptor}"

    def own(self, handle: c.c_void_p, free: Any) -> None:
        self.freers[handle.value] = functools.partial(free, c.c_void_p(handle.value))

    def free(self, handle: c.c_void_p) -> None:
        if freer := self.freers.pop(handle.value, None):
            freer()

    def __reduce__(self) -> tuple[Any, ...]:
        with mmap.mmap(self._descriptor.value, 0, prot=mmap.PROT_READ) as data:
            return Library, (data[:],)

    def __del__(self, close: Any = os.close) -> None:
        while self.freers:
            self.freers.popitem()[1]()
        if self._package:
            self._libtgrt.tg_package_close(self._package)
        for descriptor in (self._descriptor.value, self._archive):
            if descriptor >= 0:
                close(descriptor)
