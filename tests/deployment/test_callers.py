"""The CMake package and the Go package, from outside the checkout."""

import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tgexport
import torch
import torchvision
from caller import ROOT, run

LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("callers")
    run("make", "install", f"PREFIX={folder}/prefix", cwd=ROOT)
    for part in ("go", "examples/go", "examples/cmake"):
        shutil.copytree(ROOT / part, folder / part)
    return folder


def environment(folder):
    libraries = f"{folder}/prefix/lib"
    return os.environ | {
        "PKG_CONFIG_PATH": f"{libraries}/pkgconfig",
        "LD_LIBRARY_PATH": libraries,
        "GOPROXY": "off",
    }


def go_program(folder, name):
    run(
        "go",
        "build",
        "-o",
        folder / name,
        f"./{name}",
        cwd=folder / "examples/go",
        env=environment(folder),
    )
    return folder / name


def test_resnet_from_cmake_and_from_go(folder):
    torch.manual_seed(0)
    model, image = torchvision.models.resnet18().eval(), torch.zeros(1, 3, 224, 224)
    torch.nn.init.normal_(model.bn1.bias)
    expected = pytest.approx(model(image)[0, 0].item(), rel=1e-4)
    torch.export.save(torch.export.export(model, (image,)), folder / "resnet.pt2")
    options = [f"-DCMAKE_PREFIX_PATH={folder}/prefix", f"-DMODEL={folder}/resnet.pt2"]
    run("cmake", "-S", "examples/cmake", "-B", "out", *options, cwd=folder)
    run("cmake", "--build", "out", cwd=folder)
    assert float(run(folder / "out/classify")) == expected

    library = folder / "out/resnet.tgexport/libresnet.so"
    assert float(run(go_program(folder, "classify"), library, env=environment(folder))) == expected
    assert library.stat().st_size - tgexport.load(library).manifest["weight_bytes"] < 400e3


def test_the_server_answers_many_at_once_and_says_what_is_wrong(folder):
    def function(x, scale):
        return {"sums": x.sum(1) * scale, "signs": x > 0}

    tgexport.export(
        function,
        (torch.ones(2, 3), torch.ones(1)),
        dynamic="x.dim0=n:1..4",
        output=folder / "m.tgx",
    )
    command = [go_program(folder, "serve"), "-address", "127.0.0.1:0", folder / "m.tgx"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment(folder)
    ) as server:
        address = server.stderr.readline().split()[-1]

        def ask(x, **changes):
            inputs = {"scale": {"data": [2]}, "x": {"shape": x.shape, "data": x.ravel().tolist()}}
            return json.load(LOOPBACK.open(address, json.dumps(inputs | changes).encode()))

        try:
            calls = [np.arange(3.0 * (1 + i % 4)).reshape(-1, 3) - i for i in range(40)]
            for x, results in zip(calls, ThreadPoolExecutor(8).map(ask, calls), strict=True):
                assert results["sums"] == {
                    "data": (2 * x.sum(1)).tolist(),
                    "shape": [len(x)],
                }
                assert results["signs"]["data"] == (x > 0).ravel().tolist()
            for rows, changes, words in [
                (5, {}, "x.shape[0] is 5"),
                (1, {"scale": {"data": [1, 2], "shape": [1]}}, "scale has 2 elements"),
                (1, {"other": {}}, "takes 2 inputs, not 3"),
            ]:
                with pytest.raises(urllib.error.HTTPError, match="400") as caught:
                    ask(np.ones((rows, 3)), **changes)
                assert words in caught.value.read().decode()
        finally:
            server.kill()
