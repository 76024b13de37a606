"""A timm model.

tgexport classifier.py --dynamic dim0=batch
"""

import timm
import torch


def build() -> tuple[torch.nn.Module, tuple[torch.Tensor]]:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return model.eval(), (torch.randn(1, 3, 224, 224),)
