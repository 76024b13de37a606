"""Pretrained models with real inputs: some to calibrate on, and unrelated ones to judge on."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import skimage
import timm
import torch
import transformers
from torch import nn
from torchvision import io
from torchvision.transforms import v2

COUNTS = {"calibrate": 64, "judge": 32}
PHOTOS = {  # which come with scikit-image
    "calibrate": ["astronaut.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "brick.png"],
    "judge": ["chelsea.png", "motorcycle_right.png", "camera.png", "coins.png", "ihc.png"],
}
Calls = list[tuple[torch.Tensor, ...]]
Model = tuple[nn.Module, Callable[[str], Calls]]  # and its calls for each use


class Scores(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixels).logits


class MeanState(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.model(input_ids=tokens, attention_mask=mask)[0]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def crops(mean: list[float], deviation: list[float], use: str) -> Calls:
    torch.manual_seed(0)
    steps = [v2.RandomResizedCrop(224, scale=(0.2, 1)), v2.RandomHorizontalFlip()]
    crop = v2.Compose(
        [*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, deviation)]
    )
    folder = Path(skimage.__file__).parent / "data"
    photos = [io.decode_image(folder / name, mode="RGB") for name in PHOTOS[use]]
    return [(crop(photos[i % len(photos)])[None].contiguous(),) for i in range(COUNTS[use])]


def prose(use: str) -> str:
    """Python's manual, or the system's licences."""
    licences = sorted(Path("/usr/share/common-licenses").glob("[AGM]*-*"))
    parts = topics.values() if use == "calibrate" else map(Path.read_text, licences)
    return re.sub(r"[\s*=|+-]{2,}|\n", " ", " ".join(parts))[:80_000]


def passages(name: str, use: str) -> Calls:
    text, tokenizer = prose(use), transformers.AutoTokenizer.from_pretrained(name)
    parts = [text[1000 * i : 1000 * (i + 1)] for i in range(COUNTS[use])]
    encoded = tokenizer(parts, truncation=True, padding=True, max_length=128, return_tensors="pt")
    return list(zip(encoded.input_ids.split(1), encoded.attention_mask.split(1), strict=True))


def resnet(name: str) -> Model:
    normalised = partial(crops, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    return timm.create_model(name, pretrained=True), normalised


def vit(name: str) -> Model:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return Scores(model), partial(crops, [0.5] * 3, [0.5] * 3)


def encoder(name: str) -> Model:
    return MeanState(transformers.AutoModel.from_pretrained(name)), partial(passages, name)


PRETRAINED: dict[str, Callable[[], Model]] = {
    "ResNet-18": partial(resnet, "resnet18.a1_in1k"),
    "ResNet-50": partial(resnet, "resnet50.a1_in1k"),
    "ViT-B-16": partial(vit, "google/vit-base-patch16-224"),
    "MiniLM": partial(encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "DistilBERT": partial(encoder, "distilbert/distilbert-base-uncased"),
}
