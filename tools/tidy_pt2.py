"""Makes .pt2 archives fit to check in: compressed, with no absolute path in their stacks."""

import re
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def tidy(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            if name.endswith("models/model.json"):
                text = data.decode().replace(f"{ROOT}/", "")
                data = re.sub(r'[^"]*/(site-packages/)', r"\1", text).encode()
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        tidy(Path(argument))
