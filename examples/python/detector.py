"""From the bytes of a JPEG to boxes in its pixels, by DETR and its processor as they are written.

tgexport detector.py --dynamic dim0
tgexport run detector.tgx photo.jpg
"""

from typing import Any

import torch
import transformers
from torchvision import io

NAME = "facebook/detr-resnet-50"


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.processor = transformers.AutoImageProcessor.from_pretrained(NAME)
        self.model = transformers.AutoModelForObjectDetection.from_pretrained(NAME)

    def forward(self, file: torch.Tensor) -> Any:
        image = io.decode_jpeg(file, "RGB")
        found = self.model(**self.processor(images=image, return_tensors="pt"))
        return self.processor.post_process_object_detection(found, 0.9, [image.shape[1:]])[0]


def build() -> tuple[torch.nn.Module, torch.Tensor]:
    ramp = torch.arange(3 * 240 * 320).view(3, 240, 320) % 251
    return Detector().eval(), io.encode_jpeg(ramp.to(torch.uint8))
