"""What tools read: `diff`, results as JSON, the profile and the build id. A library's size."""

import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
import tgexport
import torch
from caller import TOOL, run


def as_json(folder, *arguments):
    done = subprocess.run([TOOL, *arguments, "--json"], cwd=folder, capture_output=True, text=True)
    result = json.loads(done.stdout)
    assert (result["status"], result["ok"]) == (done.returncode, not done.returncode)
    return result


def exported(folder, name, lines, *flags):
    (folder / "m.tg").write_text(lines.replace("; ", "\n"))
    return as_json(folder, "m.tg", "-o", name, "--backend", "tcc", *flags)


ROWS = "dim n = 8 in {}; input x: float32[n, 3]; output x"
TABLE = "dim n; input i: int64[n]; t = ones([{}, 2]); {}y = embedding(t, i); output y"
PAIR = "dim n = 4; dim m = 4; input x: float32[n]; input y: float32[{}]; output x"


@pytest.mark.parametrize(
    ("narrow", "wide", "call"),
    [
        (ROWS.format("1..999"), ROWS.format("1..5000"), "float32[1000, 3]"),
        (ROWS.format("2..9"), ROWS.format("1..9"), "float32[1, 3]"),
        ("input x: float32[8, 3]; output x", ROWS.format("8..9"), "float32[9, 3]"),
        (
            "dim k = 4; input x: float32[2*k, 3]; output x",
            ROWS.format("0.."),
            r"float32[\d*[13579], 3]",
        ),
        (
            ROWS.format("0..") + "; check n % 4 == 0",
            ROWS.format("0..") + "; check n % 2 == 0",
            "float32",
        ),
        (PAIR.format("n").replace("dim m = 4; ", ""), PAIR.format("m"), "y: float32"),
        (TABLE.format(50, ""), TABLE.format(100, ""), "i holds 50"),
        (TABLE.format(50, "i = add(i, 1); "), TABLE.format(100, "i = add(i, 1); "), None),
    ],
)
def test_a_wider_package_may_replace_a_narrower_and_not_the_other_way(narrow, wide, call, tmp_path):
    exported(tmp_path, "narrow.so", narrow)
    exported(tmp_path, "wide.tgx", wide)
    assert as_json(tmp_path, "diff", "narrow.so", "wide.tgx")["ok"]
    assert as_json(tmp_path, "diff", "wide.tgx", "wide.tgx")["changes"] == []
    result = as_json(tmp_path, "diff", "wide.tgx", "narrow.so")
    first = next(change for change in result["changes"] if change["breaks"])
    assert result["status"] == 3
    assert re.search(call.replace("32[", r"32\["), first["call"]) if call else not first["call"]


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ("dim n; input x: float64[n]; output x", "is now x: float64"),
        ("dim n; input z: float32[n]; output z", "is now z"),
        ("dim n; input x: float32[n]; y = cat([x, x]); output y", "is now y: float32[2*n]"),
        (
            "dim n; input x: float32[n]; y = masked_select(x, True); output y",
            "not shown to be harmless",
        ),
        ("dim n; input x: float32[n]; y = relu_(x); output y", "in place"),
        ("dim n; input x: float32[n]; output x; y = neg(x); output y", "had 1 outputs"),
        ("dim n; input x: float32[n]; check x; output x", "has a check"),
    ],
)
def test_other_changes_that_callers_would_notice(new, words, tmp_path):
    exported(tmp_path, "old.tgx", "dim n; input x: float32[n]; output x")
    assert exported(tmp_path, "new.tgx", new)["ok"]
    changes = as_json(tmp_path, "diff", "old.tgx", "new.tgx")["changes"]
    assert any(change["breaks"] and words in change["message"] for change in changes), changes


def test_entry_points_and_keys_of_ones_own(tmp_path):
    entry = 'entry "{}"; input x: float32[2]; output x'
    exported(tmp_path, "one.tgx", entry.format("a"), "--metadata", 'version=1 "=é"')
    both = exported(
        tmp_path, "two.tgx", f"{entry.format('a')}; {entry.format('b')}", "--metadata=version=2"
    )
    assert both["metadata"] == {"version": "2"} and both["output"] == "two.tgx"
    said = run(TOOL, "diff", "one.tgx", "two.tgx", cwd=tmp_path)
    assert 'version was 1 "=é", and is 2' in said and "b: it is new" in said
    assert as_json(tmp_path, "diff", "two.tgx", "one.tgx")["changes"][0]["message"] == "it is gone"
    assert (
        "KEY=VALUE"
        in exported(tmp_path, "m.so", entry.format("a"), "--metadata", "version")["error"]
    )


def test_run_and_bench_as_json(tmp_path):
    model = torch.nn.Sequential(
        torch.nn.Linear(8, 512), torch.nn.Sequential(torch.nn.Linear(512, 512))
    )
    tgexport.export(model.eval(), (torch.ones(64, 8),), output=tmp_path / "m.tgx")
    np.save(tmp_path / "x.npy", np.ones((64, 8), np.float32))
    np.save(tmp_path / "bad.npy", np.ones((1, 8), np.float32))
    (output,) = as_json(tmp_path, "run", "m.tgx", "x.npy")["outputs"]
    assert list(np.load(tmp_path / output["path"]).shape) == output["shape"] == [64, 512]
    assert "shape[0] is 1" in as_json(tmp_path, "run", "m.tgx", "bad.npy")["error"]

    profile = as_json(tmp_path, "bench", "m.tgx", "--profile", "--timeline", "t.json")["profile"]
    seconds = [step["seconds"] for step in profile["steps"]]
    assert seconds == sorted(seconds, reverse=True) and sum(seconds) == pytest.approx(
        profile["seconds"]
    )
    flops = {module["name"]: module["flops"] for module in profile["modules"]}
    assert flops == {"0": 2 * 64 * 8 * 512, "1": 2 * 64 * 512 * 512, "1.0": 2 * 64 * 512 * 512}
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [e["name"] for e in events if e["ph"] == "X" and e["tid"] == 1] == ["0", "1.0"]


@pytest.mark.parametrize("backend", ["cc", "tcc"])
def test_a_small_model_has_a_small_library_with_a_build_id(backend, tmp_path):
    ids = []
    for op in ("add", "add", "mul"):
        made = exported(
            tmp_path, "m.so", f"input x: float32[3]; y = {op}(x, x); output y", "--backend", backend
        )
        assert f"Build ID: {made['build_id']}" in run("readelf", "-n", tmp_path / "m.so")
        assert (tmp_path / "m.so").stat().st_size < 100e3
        ids.append(made["build_id"])
    assert ids[0] == ids[1] != ids[2]


def test_a_library_can_be_left_for_a_profiler(tmp_path):
    made = exported(
        tmp_path, "m.tgx", "input x: float32[3]; y = exp(x); output y", "--backend", "cc"
    )
    run(TOOL, "bench", "m.tgx", cwd=tmp_path, env=os.environ | {"TG_UNPACK_TO": str(tmp_path)})
    (library,) = tmp_path.glob("model-*.so")
    assert made["build_id"] in run("readelf", "-n", library) and "exp_float32" in run("nm", library)


def test_a_package_prints_its_signature_and_errors_end_at_the_caller():
    package = tgexport.export(lambda x: x.sum(1), (torch.ones(2, 3),), dynamic="dim0=n:..9")
    assert repr(package) == "<tgexport.Package (x: float32[n, 3]) -> float32[n], if n <= 9>"
    for call in (
        lambda: package(np.ones(1)),
        lambda: tgexport.export(lambda x: x * torch.ones(2), (torch.ones(2),), dynamic="dim0"),
    ):
        with pytest.raises(tgexport.Error) as caught:
            call()
        assert [entry.path.name for entry in caught.traceback] == ["test_tools.py"] * 2


def test_a_long_export_shows_its_progress_on_a_terminal(tmp_path):
    (tmp_path / "m.py").write_text(
        "import time, torch\ndef build():\n"
        "    return lambda x: time.sleep(2.5) or x + 1, torch.ones(1)"
    )
    ours, terminal = pty.openpty()
    command = [TOOL, "m.py", "--no-verify", "--python", sys.executable]
    subprocess.run(
        command, cwd=tmp_path, stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    assert re.search(rb"\r\d+ s: tracing.*\r +\r", os.read(ours, 1 << 16), re.S)
