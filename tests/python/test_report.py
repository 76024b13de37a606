"""`tgexport report`, in a headless Chromium. TG_SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from caller import ROOT, TOOL
from exporting import export
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

MODEL = """\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(16), nn.Linear(16, 64), nn.Linear(64, 16)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).relu())


class Head(nn.Module):
    def forward(self, x):
        weights = torch.linspace(0, 1, 12)
        return (x.mean(-1) * weights).sum(1)


def build():
    blocks = nn.Sequential(*(Block() for _ in range(3)))
    model = nn.Sequential()
    for name, part in {"words": nn.Embedding(99, 16), "blocks": blocks, "head": Head()}.items():
        model.add_module(name, part)
    return model.eval(), (torch.ones(2, 12, dtype=torch.long),)
"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1280,760",
        "--disable-background-networking",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(Path(path).as_uri())
        assert browser.get_log("browser") == []

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return "\n".join(element.text for element in self.all(selector))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, selector, words):
        next(each for each in self.all(selector) if words in each.text).send_keys(Keys.ENTER)
        assert self.browser.get_log("browser") == []

    def photograph(self, name):
        if folder := os.environ.get("TG_SCREENSHOTS"):
            self.browser.save_screenshot(f"{folder}/{name}.png")


def report(folder, *arguments, status=0):
    command = [TOOL, "report", *arguments, "-o", "page.html"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return folder / "page.html"


def test_a_violation_is_followed_from_its_dimension_to_its_line(browser, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    flags = [
        "--python",
        sys.executable,
        "--dynamic",
        "dim0=batch:1..64",
        "--dynamic",
        "dim1=length",
    ]
    page = Page(browser, report(tmp_path, "model.py", *flags, status=3))
    assert "1 violation" in page.text("#verdict")
    page.choose("#index button", "length")
    assert "float32[batch, length, 16]" in page.text("#rows") and "length" in page.text("mark")
    page.choose("#details button", "✕")
    assert "model.py:17" in page.text(".culprit") and "x.mean(-1) * weights" in page.text(
        ".culprit"
    )
    assert "mul" in page.text("[aria-selected=true]") and "Fix:" in page.text("#details")
    page.photograph("light")

    def paper():
        return browser.execute_script("return getComputedStyle(document.body).backgroundColor")

    light = paper()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert (paper() == light) == (scheme == "light")
        page.photograph(scheme)


def test_a_package_with_its_times_memory_and_layers(browser, tmp_path):
    exec(MODEL, scope := {})
    model, inputs = scope["build"]()
    model.blocks[0].up, model.blocks[0].down = torch.nn.Linear(16, 1024), torch.nn.Linear(1024, 16)
    package = export(model, *inputs, dynamic="dim0=batch", precision="w8", metadata={"version": 7})
    written = package.report(tmp_path / "page.html", inputs)
    page = Page(browser, written.path)
    for tab, words in {
        "Time": "blocks.0.up",
        "Memory": "A workspace of",
        "Package": "version 7",
    }.items():
        page.choose("#tabs button", tab)
        assert words in page.text("#sheet")
        page.photograph(tab)
    assert "int8" in page.text("#sheet")

    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{written._repr_html_()}")
    page = Page(browser, tmp_path / "notebook.html")
    browser.switch_to.frame(0)
    assert "blocks" in page.text("#rows")


def test_a_large_graph_opens_soon_and_works_by_keyboard(browser, tmp_path):
    calls = [f'x = add(x, y)  @ "layers.{i // 100}.part{i // 10 % 10}" 1' for i in range(20_000)]
    lines = [
        'frame 1 = "m.py", 3, "f", "x + y"',
        "dim n",
        "input x: float32[n]",
        "input y: float32[n]",
    ]
    (tmp_path / "m.tg").write_text("\n".join([*lines, *calls, "output x"]))
    path, start = report(tmp_path, "m.tg"), time.perf_counter()
    page = Page(browser, path)
    print(f"it opened in {time.perf_counter() - start:.2f} s")
    assert "20,003 calls" in page.text("#verdict") and len(page.all(".row")) < 100
    page.press("/", "layers.150.part7", Keys.ENTER)
    assert "layers.150.part7" in page.text("#details")
    page.press(Keys.TAB, Keys.ARROW_LEFT, Keys.ARROW_LEFT, Keys.ARROW_DOWN)
    assert page.text("#details h2") == "layers.150.part8"
    page.press(Keys.END)
    assert "output" in page.text("[aria-selected=true]")


def test_names_stay_text(browser, tmp_path):
    name = "</script><img src=x onerror=alert(1)><!--{{data}}"
    text = f'frame 1 = "{name}", 1, "{name}", "{name}"\ninput x: float32[2] as "{name}"\n'
    (tmp_path / "m.tg").write_text(f'{text}y = relu(x)  @ "{name}" 1\noutput y')
    page = Page(browser, report(tmp_path, "m.tg"))
    page.all(".row")[1].click()
    assert page.text("#details").count(name) == 4 and not page.all("img")


@pytest.mark.parametrize(
    ("name", "text", "status", "words"),
    [
        (
            "m.tg",
            "input x: float32[2]\ny = relu(x)\nz = mm(y, y, y)\noutput z",
            5,
            "too many arguments",
        ),
        ("m.tg", "input x: float32[", 5, "m.tg:1"),
        ("m.py", "def build():\n    return 1 / 0", 1, "ZeroDivisionError"),
    ],
)
def test_an_export_that_fails_has_a_page_too(name, text, status, words, browser, tmp_path):
    (tmp_path / name).write_text(text)
    page = Page(browser, report(tmp_path, name, "--python", sys.executable, status=status))
    assert words in page.text("#error")


def test_a_bare_library(browser, tmp_path):
    export(lambda x: x[3], torch.ones(5), dynamic="dim0=auto", output=tmp_path / "m.so")
    page = Page(browser, report(tmp_path, "m.so"))
    page.choose("#index button", "dim0 >= 4")
    assert "test_report.py" in page.text("#details")


def test_a_package_of_the_first_format_has_a_page(browser, tmp_path):
    page = Page(browser, report(tmp_path, ROOT / "tests/compatibility/1/model.tgx"))
    assert "no graph" in page.text("#details") and page.all("#index button")
