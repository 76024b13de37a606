"""Traces a pretrained ResNet-18 with its preprocessing, or compares the C program with torchvision.

usage: make.py trace|compare FOLDER
"""

import subprocess
import sys
from pathlib import Path

import timm
import torch
from model import Classifier, made_up_photo, torchvision_preprocess, trace

SIZES = [(375, 500), (500, 333), (224, 224), (1080, 1920), (97, 301)]


def save(network: torch.nn.Module, folder: Path) -> None:
    torch.export.save(trace(Classifier(network)), folder / "photos.pt2")
    names = timm.data.ImageNetInfo()
    lines = [names.index_to_description(index).split(",")[0] for index in range(1000)]
    (folder / "classes.txt").write_text("\n".join(lines) + "\n")


def compare(network: torch.nn.Module, folder: Path) -> None:
    for (height, width), extension in ((size, kind) for size in SIZES for kind in ("jpg", "png")):
        file, path = made_up_photo(height, width, extension), folder / f"photo.{extension}"
        path.write_bytes(file.numpy().tobytes())
        printed = subprocess.check_output(
            [folder / "classify", folder / "classes.txt", path], text=True
        )
        rows = [line.split()[:2] for line in printed.splitlines()[1:]]
        with torch.no_grad():
            expected = network(torchvision_preprocess(file))[0].softmax(0).topk(5)
        error = max(
            abs(float(row[0]) - p) for row, p in zip(rows, expected.values.tolist(), strict=True)
        )
        print(f"{width} x {height} {extension}: probabilities differ by at most {error:.1g}")
        if [int(row[1]) for row in rows] != expected.indices.tolist() or error > 1e-4:
            sys.exit(f"torchvision gives {expected}, and the program:\n{printed}")


if __name__ == "__main__":
    torch.manual_seed(0)
    resnet = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    {"trace": save, "compare": compare}[sys.argv[1]](resnet, Path(sys.argv[2]))
