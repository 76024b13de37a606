"""The model that docs/architecture.md follows is as the page says."""

import os
import re
import subprocess
import sys

from caller import ROOT, TOOL

MODEL = ROOT / "examples/python/small.py"


def tool(*arguments, **variables):
    return subprocess.run(
        [TOOL, *arguments], capture_output=True, text=True, env=os.environ | variables
    )


def test_each_stage_of_the_small_model_is_as_printed(tmp_path):
    package = tmp_path / "small.tgx"
    flags = ["--python", sys.executable, "--no-verify", "-o", package]
    log = tool(MODEL, "--dynamic", "dim0=auto", *flags, TG_LOGS="graph").stderr
    stages = [
        MODEL.read_text(),
        tool("inspect", "--graph", package).stdout,
        log.partition("[graph] after")[0],
        log.partition("[graph] after fold-constants")[2],
        tool("inspect", "--source", package).stdout,
    ]
    page = (ROOT / "docs/architecture.md").read_text()
    section = page.partition("## One model")[2].partition("\n## ")[0]
    for block, stage in zip(re.findall(r"```\w*\n(.*?)```", section, re.S), stages, strict=True):
        remaining = iter(stage.splitlines())
        for line in block.splitlines():
            assert line == "..." or line in remaining

    refused = tool(MODEL, "--dynamic", "dim0=batch:0..8", *flags)
    assert refused.returncode == 3 and "small.py:12" in refused.stderr
