"""Puts the licences of bundled libraries beside them: wheel_licences.py CONDA_PREFIX FOLDER."""

import json
import shutil
import sys
from pathlib import Path

prefix, folder = map(Path, sys.argv[1:])
bundled = {f"lib/{path.name}" for path in folder.iterdir()}
for record in sorted(prefix.glob("conda-meta/*.json")):
    package = json.loads(record.read_text())
    if bundled.isdisjoint(package["files"]):
        continue
    own = folder / "licences" / package["name"]
    texts = Path(package["extracted_package_dir"], "info/licenses")
    shutil.copytree(texts, own) if texts.exists() else own.mkdir(parents=True)
    (own / "ABOUT").write_text("{name} {version}, from conda-forge: {license}\n".format(**package))
