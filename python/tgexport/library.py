"""Opens a .tgx or a .so. It does what libtgrt does, so that loading needs no other library."""

import ctypes
import io
import itertools
import json
import mmap
import os
import platform
import shutil
import struct
import tempfile
import zipfile
import zlib
from typing import IO, Any, BinaryIO

from .errors import FAILED, MALFORMED, OUT_OF_MEMORY, UNSUPPORTED, error_for

FORMAT = ABI_VERSION = 1
MOST_GROWTH, SPARE_BYTES = 32, 256 << 20
MACHINES = {62: "x86_64", 183: "aarch64"}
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
            room = MOST_GROWTH * os.fstat(file.fileno()).st_size + SPARE_BYTES
            if sum(member.file_size for member in archive.infolist()) > room:
                raise error_for(OUT_OF_MEMORY, f"{name} unpacks to more than the limit")
            version = json.loads(archive.read("manifest.json"))["format_version"]
            if version > FORMAT:
                problem = f"has format {version}, and this tgexport reads up to {FORMAT}"
                raise error_for(UNSUPPORTED, f"{name} {problem}: use a newer one")
            with archive.open("model.so") as library:
                return _in_memory(library)
    except KeyError:
        raise error_for(MALFORMED, f"{name} is a zip archive, but not a .tgx") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        RuntimeError,
        TypeError,
    ) as problem:
        raise error_for(MALFORMED, f"{name} is damaged: {problem}") from None


def _manifest_of(file: BinaryIO, name: str) -> dict[str, Any]:
    """Runs none of the library's code, and fails unless this process can."""
    header = os.pread(file.fileno(), 64, 0)
    if len(header) < 64 or not header.startswith(b"\x7fELF"):
        raise error_for(MALFORMED, f"{name} is neither a .tgx nor a .so from tgexport")
    code, segments, sections, segment_count, section_count, names_index = struct.unpack(
        "<18xH12x2Q8xH2x2H", header
    )
    # dlopen would crash on a truncated file. Both of its tables follow all that they describe.
    end = max(segments + 56 * segment_count, sections + 64 * section_count)
    if end > os.fstat(file.fileno()).st_size:
        raise error_for(MALFORMED, f"{name} is truncated")
    if (machine := MACHINES.get(code, "another architecture")) != platform.machine():
        raise error_for(UNSUPPORTED, f"{name} is for {machine}, and this is {platform.machine()}")
    try:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            table = list(
                struct.iter_unpack("<I20x2Q24x", data[sections : sections + 64 * section_count])
            )
            names = table[names_index][1]
            start, size = next(
                (start, size)
                for label, start, size in table
                if data[names + label : names + label + 13] == b".tg_manifest\0"
            )
            manifest: dict[str, Any] = json.loads(data[start : start + size].rstrip(b"\0"))
        is_newer = manifest["abi_version"] > ABI_VERSION
    except (StopIteration, LookupError, TypeError, ValueError):
        raise error_for(MALFORMED, f"{name} was not made by tgexport") from None
    if is_newer:
        problem = f"has ABI version {manifest['abi_version']}: use a newer tgexport"
        raise error_for(UNSUPPORTED, f"{name} {problem}")
    return manifest


def _unused_path(file: BinaryIO) -> str:
    """dlopen caches by name, and descriptors get reused: so a number is spelled into the path."""
    steps = "".join("/." if bit == "1" else "/" for bit in f"{next(_serial_numbers):b}")
    return f"/proc/self{steps}/fd/{file.fileno()}"


def _why_not_loaded(file: BinaryIO, name: str, problem: OSError) -> str:
    """dlopen's own words for the first two are "no such file" and "failed to map segment"."""
    if not os.path.exists("/proc/self/fd"):
        return "/proc is not mounted"
    if os.fstatvfs(file.fileno()).f_flag & os.ST_NOEXEC:
        is_temporary = name.startswith(tempfile.gettempdir() + os.sep)
        return "its file system is mounted noexec" + "; TMPDIR names another place" * is_temporary
    return str(problem).split(f"/fd/{file.fileno()}: ")[-1]


class Library:
    """Keeps its file open, so that it can be pickled after the path has gone."""

    functions: Any = None
    _file: BinaryIO | None = None

    def __init__(self, file: BinaryIO, name: str) -> None:
        """Takes over the file."""
        # By address. The collector might finalise this before their owners, so it frees the rest.
        self.instances: dict[int | None, ctypes.c_void_p] = {}
        if file.read(2) == b"PK":
            with file:
                file = _unpacked(file, name)
        self._file = file
        self.manifest = _manifest_of(file, name)
        try:
            self.functions = ctypes.CDLL(_unused_path(file))
        except OSError as problem:
            reason = _why_not_loaded(file, name, problem)
            raise error_for(FAILED, f"{name} cannot be loaded: {reason}") from None
        if not hasattr(self.functions, "tg_instance_new"):
            raise error_for(MALFORMED, f"{name} was not made by tgexport")
        self.functions.tg_instance_error.restype = ctypes.c_char_p
        self.can_cancel = hasattr(self.functions, "tg_instance_cancel")

    def free(self, address: int | None) -> None:
        if instance := self.instances.pop(address, None):
            self.functions.tg_instance_free(instance)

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
        for address in list(self.instances):
            self.free(address)
        if self.functions:
            close(pointer(self.functions._handle))
        if self._file:
            self._file.close()
