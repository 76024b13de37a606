"""Opens a .tgx or a .so. It does what libtgrt does, so that loading needs no other library."""

import ctypes
import io
import itertools
import json
import mmap
import os
import shutil
import struct
import zipfile
import zlib
from typing import IO, Any, BinaryIO

from .errors import FAILED, MALFORMED, UNSUPPORTED, error_for

FORMAT = 1
MFD_CLOEXEC = 1
_serial_numbers = itertools.count(1)
_libc = ctypes.CDLL(None, use_errno=True)


def _in_memory(source: IO[bytes]) -> BinaryIO:
    descriptor = _libc.memfd_create(b"tgexport", MFD_CLOEXEC)  # some builds of `os` lack it
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    file = os.fdopen(descriptor, "w+b")
    try:
        shutil.copyfileobj(source, file, 1 << 20)
        file.flush()
    except BaseException:
        file.close()
        raise
    return file


def _unpacked(file: BinaryIO, name: str) -> BinaryIO:
    try:
        with zipfile.ZipFile(file) as archive:
            version = json.loads(archive.read("manifest.json"))["format_version"]
            if version > FORMAT:
                problem = f"has format {version}, and this tgexport reads up to {FORMAT}"
                raise error_for(UNSUPPORTED, f"{name} {problem}: use a newer one")
            with archive.open("model.so") as library:
                return _in_memory(library)
    except KeyError:
        raise error_for(MALFORMED, f"{name} is a zip archive, but not a .tgx") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as problem:
        raise error_for(MALFORMED, f"{name} is damaged: {problem}") from None


def _check_whole(file: BinaryIO, name: str) -> None:
    """dlopen would crash on a truncated file. Both of its tables follow all that they describe."""
    header = os.pread(file.fileno(), 64, 0)
    if len(header) < 64 or not header.startswith(b"\x7fELF"):
        raise error_for(MALFORMED, f"{name} is neither a .tgx nor a .so from tgexport")
    segments, sections, segment_count, section_count = struct.unpack("<32x2Q8xH2xH2x", header)
    end = max(segments + 56 * segment_count, sections + 64 * section_count)
    if end > os.fstat(file.fileno()).st_size:
        raise error_for(MALFORMED, f"{name} is truncated")


def _unused_path(file: BinaryIO) -> str:
    """dlopen caches by name, and descriptors get reused: so a number is spelled into the path."""
    steps = "".join("/." if bit == "1" else "/" for bit in f"{next(_serial_numbers):b}")
    return f"/proc/self{steps}/fd/{file.fileno()}"


class Library:
    """Keeps its file open, so that it can be pickled after the path has gone."""

    functions: Any = None
    _file: BinaryIO | None = None

    def __init__(self, file: BinaryIO, name: str) -> None:
        """Takes over the file."""
        # It frees them, since the collector might finalise it before their owners.
        self.instances: list[ctypes.c_void_p] = []
        if file.read(2) == b"PK":
            with file:
                file = _unpacked(file, name)
        self._file = file
        _check_whole(file, name)
        try:
            self.functions = ctypes.CDLL(_unused_path(file))
        except OSError as problem:
            reason = str(problem).split(f"/fd/{file.fileno()}: ")[-1]
            raise error_for(FAILED, f"{name} cannot be loaded: {reason}") from None
        if not hasattr(self.functions, "tg_manifest"):
            raise error_for(MALFORMED, f"{name} was not made by tgexport")
        self.functions.tg_manifest.restype = ctypes.c_char_p
        self.functions.tg_instance_error.restype = ctypes.c_char_p
        self.manifest: dict[str, Any] = json.loads(self.functions.tg_manifest())

    @classmethod
    def of_bytes(cls, data: bytes) -> "Library":
        file = _in_memory(io.BytesIO(data))
        file.seek(0)
        return cls(file, "the package")

    def __reduce__(self) -> tuple[Any, ...]:
        assert self._file
        with mmap.mmap(self._file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return Library.of_bytes, (data[:],)

    def __del__(self, close: Any = _libc.dlclose, pointer: Any = ctypes.c_void_p) -> None:
        for instance in self.instances:
            self.functions.tg_instance_free(instance)
        if self.functions:
            close(pointer(self.functions._handle))
        if self._file:
            self._file.close()
