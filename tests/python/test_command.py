"""`tgexport model.py`, the wheel, and the example on Ray. Each starts a Python, which is slow."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
import pytest
import tgexport
import torch
from caller import ARM, ROOT, TOOL
from exporting import assert_agrees, export

MODEL = """\
import torch
from helpers import scaled

class Model(torch.nn.Module):
    def forward(self, x):
        return scaled(x)

def build():
    print("building")
    return torch.nn.Softmax(1), (torch.randn(1, 3),)

def fixed():
    return Model().eval(), (torch.randn(5),)

def failing():
    raise KeyError("no weights")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "helpers.py").write_text(
        "import torch\ndef scaled(x):\n  return torch.randn(5) * x"
    )
    return tmp_path


def run(folder, *command, **variables):
    unset = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "TGEXPORT")
    environment = {k: v for k, v in os.environ.items() if k not in unset} | variables
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def tool(folder, *arguments):
    return run(folder, Path(TOOL).resolve(), *arguments, "--python", sys.executable)


def test_a_violation_exits_with_3_and_names_the_helpers_line(folder):
    done = tool(folder, "check", "model.py:fixed", "--dynamic", "dim0", "--json")
    assert done.returncode == 3
    assert "helpers.py" in json.dumps(json.loads(done.stdout)["violations"][0])


def test_a_function_that_raises_or_is_missing_is_explained(folder):
    done = tool(folder, "model:failing")
    assert done.returncode == 1
    assert 'line 16, in failing\n    raise KeyError("no weights")' in done.stderr
    assert "tgexport/" not in done.stderr
    done = tool(folder, "model.py:other")
    assert (done.returncode, "has no function other" in done.stderr) == (2, True)


def write_model(path, first_lines, result="x + 1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    build = f"def build():\n    return lambda x: {result}, (torch.ones(3),)\n"
    path.write_text(f"import os, sys, torch\n{first_lines}\n{build}")


@pytest.mark.parametrize(
    ("line", "said"), [("sys.exit()", "line 2"), ("os._exit(0)", "nothing was")]
)
def test_a_file_that_exits_is_no_success(line, said, tmp_path):
    write_model(tmp_path / "model.py", line)
    done = tool(tmp_path, "model.py")
    assert (done.returncode, said in done.stderr) == (1, True)


@pytest.mark.parametrize("is_package", [True, False])
def test_a_file_imports_as_a_module_and_cannot_move_the_output(is_package, tmp_path):
    lines = "from .sizes import gain\nimport net.parts.sizes\nos.chdir(os.path.dirname(__file__))"
    write_model(tmp_path / "net/parts/model.py", lines, "x * gain")
    (tmp_path / "net/parts/sizes.py").write_text("gain = 3")
    for folder in ("net", "net/parts") * is_package:
        (tmp_path / folder / "__init__.py").touch()
    (tmp_path / "calls").mkdir()
    np.savez(tmp_path / "calls/one.npz", np.ones(3, "f"))
    done = tool(tmp_path, "net/parts/model.py", "-o", "out.so", "--samples", "calls")
    assert "at 1 size, in 3 calls" in done.stdout, done.stderr
    assert tgexport.load(tmp_path / "out.so")(torch.ones(3)).tolist() == [3, 3, 3]


def test_specs_are_read_as_people_type_them():
    for typed in ("DIM0 = 2 * k : 2 .. 8, x . dim1=Static", "dim0=2*k:2..8 x.dim1 = STATIC,"):
        package = export(lambda x: x + 1, torch.ones(4, 3), dynamic=["dim1", typed])
        assert package.manifest["inputs"][0]["shape"] == ["2*k", 3]


def test_a_python_without_pytorch_is_told_what_to_install(folder):
    venv.create(folder / "bare", symlinks=True)
    home = str(folder / "bare")
    done = run(folder, Path(TOOL).resolve(), "model.py", VIRTUAL_ENV=home, PATH=f"{home}/bin")
    assert done.returncode == 1
    assert f"{home}/bin/python -m pip install torch" in done.stderr


def test_the_wheel_has_the_command_and_the_compiler(folder):
    venv.create(folder / "env", system_site_packages=True, symlinks=True)
    packages = next((folder / "env").glob("lib/python*/site-packages"))
    (packages / "outer.pth").write_text(str(Path(torch.__file__).parents[1]))
    install = ["pip", "install", "--no-deps", "--no-build-isolation", "--no-index", ROOT]
    assert (done := run(folder, "env/bin/python", "-m", *install)).returncode == 0, done.stderr
    assert (packages / "tgexport/py.typed").exists()
    done = run(folder, "env/bin/tgexport", "model", "--dynamic", "dim0")
    assert done.returncode == 0, done.stderr
    assert "agrees  with the model" in done.stdout
    assert "building" not in done.stdout
    assert_agrees(tgexport.load(folder / "model.tgx"), torch.nn.Softmax(1), torch.randn(6, 3))


def test_the_example_on_a_local_ray_cluster(tmp_path):
    model, rows = torch.nn.Linear(3, 2), torch.randn(70, 3)
    export(model, rows, dynamic="dim0", output=tmp_path / "model.tgx")
    np.save(tmp_path / "in.npy", rows)
    # Without this file, Ray asks the network which cloud it is in.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    with tempfile.TemporaryDirectory() as short:  # for the paths of sockets
        done = run(
            tmp_path,
            *(sys.executable, ROOT / "examples/python/on_ray.py", "model.tgx", "in.npy", "out.npy"),
            HOME=str(tmp_path),
            PYTHONPATH=str(ROOT / "python"),
            RAY_ADDRESS="local",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on any system: only the loopback address
            RAY_TMPDIR=short,
            RAY_USAGE_STATS_ENABLED="0",
        )
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), model(rows).detach(), atol=1e-6)


def test_export_takes_the_flags_of_the_command(tmp_path):
    model, x = torch.nn.Linear(4, 3), torch.randn(2, 4)
    options = {"prefix": "net", "precision": "bf16", "strict": False, "tuning": None}
    package = export(model, x, output=tmp_path / "net.so", emit_source=tmp_path / "c", **options)
    assert_agrees(package, model, x)
    assert package.manifest["precision"] == "bf16"
    assert "net_instance_new" in (tmp_path / "net.h").read_text()
    assert (tmp_path / "c/Makefile").exists()
    for keyword in ("prefixes", "no_verify", "max_bytes"):
        with pytest.raises(TypeError, match=keyword):
            export(model, x, **{keyword: 1})


@pytest.mark.skipif(not shutil.which(f"{ARM}-gcc"), reason="needs a cross compiler")
def test_an_export_for_another_target_is_verified_here(tmp_path):
    model, x = torch.nn.Linear(4, 3).eval(), torch.randn(2, 4)
    with pytest.raises(ValueError, match="needs an output"):
        tgexport.export(model, (x,), target=ARM)
    package = tgexport.export(model, (x,), target=ARM, output=tmp_path / "arm.tgx")
    assert package.manifest["target"] == ARM and package.manifest["verification"]
    with pytest.raises(tgexport.UnsupportedError, match=ARM):
        package(x)
    with pytest.raises(tgexport.UnsupportedError, match="aarch64"):
        tgexport.load(tmp_path / "arm.tgx")
