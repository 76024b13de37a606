"""Makes the fuzzers' first inputs from the fixtures: seeds.py TGEXPORT FOLDER."""

import io
import json
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOL, FOLDER = sys.argv[1], Path(sys.argv[2])
LARGEST = 40_000
SPECS = [
    "dim0",
    "x.dim2=auto",
    "dim0=batch:1..64",
    "y.dim0=2*n+1",
    "x.dim3=8*k:8..512",
    "dim1=:..9",
]
EXPRESSIONS = [
    "(L['x'].size()[0] % 4) == 0 and not a < b",
    "max(a // 3, min(b, 7)) ** 2 - (c << 2) >= math.ceil(a / 2.5)",
    "a if a > b or b != c else math.floor(-b * 0.5)",
]


def keep(target, data):
    (FOLDER / target).mkdir(parents=True, exist_ok=True)
    data = data.encode() if isinstance(data, str) else data
    if len(data) <= LARGEST:
        (FOLDER / target / str(len(list((FOLDER / target).iterdir())))).write_bytes(data)


def flattened(path):
    """As take_pt2 in targets.c reads it, with short stacks and weights that are all alike."""
    members = b""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            data = archive.read(name)
            if name.endswith(".json"):
                text = re.sub(
                    r'"(torch_fn|from_node)": "(\\.|[^"\\])*"', r'"\1": ""', data.decode()
                )
                for expression in re.findall(r'"expr_str": "([^"]+\([^"]+\([^"]+)"', text)[:3]:
                    keep("expression", expression)
                data = json.dumps(json.loads(text), separators=(",", ":")).encode()
            elif "/weights/" in name or "/constants/" in name:
                data = b"\1" * len(data)
            else:
                continue
            members += b"\f" + name.split("/", 1)[1].encode() + b"\n" + data
    return members


def from_model(path, scratch):
    keep("pt2", flattened(path))
    text, library = scratch / "m.tg", scratch / "m.so"
    if subprocess.run([TOOL, path, "-o", text], capture_output=True).returncode:
        return
    lines = [re.sub(r" +@.*", "", line) for line in text.read_text().splitlines()]
    lines = [re.sub(r"^weight (.*) = .*", r"input \1", line) for line in lines]
    keep("text", "\n".join(line for line in lines if not line.startswith(("frame", "signature"))))
    if (weights := text.with_suffix(".safetensors")).exists():
        keep("safetensors", weights.read_bytes())
    subprocess.run([TOOL, path, "-o", library, "--backend", "tcc"], capture_output=True, check=True)
    keep("manifest", subprocess.check_output([TOOL, "inspect", "--json", library]))


def guessed_call(schema):
    """Many are wrong, but a small change away from right."""
    name, parameters = re.match(r"(\w+\.\w+)[^(]*\((.*)\)", schema).groups()
    guesses = {"dim": "1", "size|shape|stride|pad": "[2, 2]", "ind|mask": "i", "^[kn]$|num": "2"}
    arguments = []
    for parameter in re.findall(r"(\w+)\??(=\[.*?\]|=[^,]*)?", parameters):
        guess = next((value for key, value in guesses.items() if re.search(key, parameter[0])), "x")
        arguments.append(parameter[0] + parameter[1] if parameter[1] else guess)
    inputs = "dim n = 2\ninput x: float32[n, 2, 2, 2]\ninput i: int64[2]\n"
    return f"{inputs}y = {name.removeprefix('aten.')}({', '.join(arguments)})\noutput y\n"


def smallest_library():
    names, manifest = b"\0.tg_manifest\0", b'{"inputs": []}\0'
    header = struct.pack(
        "<4s3B9x2HI3QI6H", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 64, 120, 0, 64, 56, 1, 64, 2, 0
    )
    sections = [(0, 248, len(names)), (1, 248 + len(names), len(manifest))]
    table = b"".join(struct.pack("<I20x2Q24x", *section) for section in sections)
    return header + bytes(56) + table + names + manifest


def smallest_package(compression):
    file, empty = io.BytesIO(), "xxh3:2d06800538d394c2"
    manifest = {"format_version": 1, "checksums": {"model.h": empty, "model.so": empty}}
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("model.h", "")
        with archive.open("model.so", "w", force_zip64=True) as member:
            member.write(smallest_library())
    return file.getvalue()


with tempfile.TemporaryDirectory() as folder:
    for model in sorted(ROOT.glob("tests/fixtures/*.pt2")):
        from_model(model, Path(folder))
for example in sorted(ROOT.glob("examples/shapes/*.tg")):
    keep("text", example.read_text())
for line in subprocess.check_output([TOOL, "ops"], text=True).splitlines():
    keep("text", guessed_call(line))
for recording in sorted(ROOT.glob("tests/fixtures/[d-i]*.npz")):
    with zipfile.ZipFile(recording) as arrays:
        for member in arrays.namelist()[:8]:
            keep("npy", arrays.read(member))
for order, mark in (("<", b"II"), (">", b"MM")):
    keep("exif", mark + struct.pack(order + "HIHHHIH2x", 42, 8, 1, 0x112, 3, 1, 6))
keep("manifest", smallest_library())
for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
    keep("manifest", smallest_package(compression))
for spec in SPECS:
    keep("spec", spec)
for formula in EXPRESSIONS:
    keep("expression", formula)
