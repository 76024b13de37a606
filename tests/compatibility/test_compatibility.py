"""What users stored with a release, and what they wrote against it, keep working."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tgexport as python
from caller import TOOL, run, tgexport

HERE = Path(__file__).parent
pytestmark = pytest.mark.parametrize(
    "kept", sorted(HERE.glob("[0-9]*")), ids=lambda path: path.name
)


def test_an_old_client_with_old_and_new_packages(kept, tmp_path):
    libraries = [f"-L{TOOL.parent}", f"-Wl,-rpath,{TOOL.parent}", "-ltgrt", "-ltgexport"]
    run("cc", f"-I{kept}", HERE / "client.c", *libraries, "-o", "client", cwd=tmp_path)
    old_library = zipfile.ZipFile(kept / "model.tgx").extract("model.so", tmp_path)
    for package in (kept / "model.tgx", old_library):
        run("./client", package, "traced.tg", cwd=tmp_path)
    for model, flags in [
        ("traced.tg", []),
        (kept / "model.tg", ["--tuning", kept / "tuning.json"]),
        (kept / "model.tg", ["--tuning", kept / "model.tgx", "--backend", "tcc"]),
    ]:
        tgexport(model, "-o", "new.so", *flags, cwd=tmp_path)
        run("./client", "new.so", "traced.tg", cwd=tmp_path)


def test_the_command_and_python_open_an_old_package(kept, tmp_path):
    package, x = kept / "model.tgx", np.eye(32, dtype=np.float32)
    wanted = np.fromfunction(lambda j, i: (i + 2 * j) % 5 + 1, (32, 32))
    np.save(tmp_path / "x.npy", x)
    tgexport("run", package, "x.npy", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "0.npy"), wanted)
    np.testing.assert_array_equal(python.load(package)(x), wanted)
    assert "linear" in tgexport("inspect", package, "--graph")
    assert "product 32 to 32" in tgexport("cache", "list", kept / "tuning.json")


def test_the_manifest_only_grows(kept, tmp_path):
    tgexport(kept / "model.tg", "-o", tmp_path / "new.tgx")
    old, new = (
        json.loads(tgexport("inspect", "--json", p))
        for p in (kept / "model.tgx", tmp_path / "new.tgx")
    )
    assert new.keys() >= old.keys()
    for key in ("inputs", "outputs", "states", "dims"):
        assert all(a.items() >= b.items() for a, b in zip(new[key], old[key], strict=True))
