"""The models of the race, with random weights, and their files for each peer."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from harness import unsettled
from torch import nn

Inputs = tuple[torch.Tensor, ...]


class Text(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=tokens, attention_mask=mask)[0]


def vision(name: str) -> nn.Module:
    """Batch norm gets real statistics, or the numbers would fade away from layer to layer."""
    model = torchvision.models.get_model(name)
    for part in model.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = None
        if isinstance(part, nn.Linear) and not part.weight.any():
            part.reset_parameters()
    model(torch.randn(4, 3, 224, 224))
    return model


def minilm() -> nn.Module:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    return Text(transformers.BertModel(transformers.BertConfig(**sizes)))


def distilgpt2() -> nn.Module:
    return Text(transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6, use_cache=False)))


MODELS: dict[str, Callable[[], nn.Module]] = {
    "ResNet-18": partial(vision, "resnet18"),
    "ResNet-50": partial(vision, "resnet50"),
    "MobileNetV2": partial(vision, "mobilenet_v2"),
    "MobileNetV3": partial(vision, "mobilenet_v3_large"),
    "MiniLM": minilm,
    "ViT-B-16": partial(vision, "vit_b_16"),
    "DistilGPT2": distilgpt2,
}


@torch.no_grad()
def build(name: str) -> nn.Module:
    torch.manual_seed(0)
    return unsettled(MODELS[name]())


def inputs_for(model: nn.Module, batch: int, side: int, length: int) -> Inputs:
    if isinstance(model, Text):
        return torch.randint(1000, (batch, length)), torch.ones(batch, length, dtype=torch.long)
    side = getattr(model, "image_size", side)  # a vision transformer takes no other
    return (torch.randn(batch, 3, side, side),)


def export_for_specialist(model: nn.Module, side: int, folder: Path) -> None:
    """ONNX Runtime's optimiser takes the transformers, and ncnn the others."""
    import pnnx
    from onnxruntime.transformers.optimizer import optimize_model

    kinds = {"BertModel": "bert", "GPT2LMHeadModel": "gpt2", "VisionTransformer": "vit"}
    if kind := kinds.get(type(getattr(model, "model", model)).__name__):
        fused = optimize_model(str(folder / "model.onnx"), kind)
        fused.save_model_to_file(str(folder / "fused.onnx"))
        return
    torch.jit.trace(model, inputs_for(model, 1, side, 0)).save(folder / "model.pt")
    converter = Path(pnnx.__file__).parent / "pnnx"
    settings = ["fp16=0", f"inputshape=[1,3,{side},{side}]"]
    subprocess.run([converter, "model.pt", *settings], cwd=folder, check=True, capture_output=True)


def export_as_onnx(model: nn.Module, example: Inputs, folder: Path) -> Any:
    """Gives PyTorch's own export. Both have a dynamic batch, and a text has a dynamic length."""
    axes = {0: "batch", 1: "length"} if len(example) > 1 else {0: "batch"}
    dims = {axis: torch.export.Dim(name, max=512) for axis, name in axes.items()}
    program = torch.export.export(model, example, dynamic_shapes=[dims] * len(example))
    torch.backends.mha.set_fastpath_enabled(False)  # ONNX cannot express it
    names = [f"x{index}" for index in range(len(example))]
    torch.onnx.export(
        model,
        example,
        folder / "model.onnx",
        input_names=names,
        dynamic_axes=dict.fromkeys(names, axes),
        opset_version=17,
        dynamo=False,
    )
    return program


@torch.no_grad()
def export_for_all(model: nn.Module, side: int, folder: Path) -> None:
    program = export_as_onnx(model, inputs_for(model, 2, side, 16), folder)
    export_for_specialist(model, side, folder)
    torch._inductor.aoti_compile_and_package(
        program,
        package_path=str(folder / "inductor.pt2"),
        inductor_configs={"freezing": True, "cpp.dynamic_threads": True},
    )
    torch.export.save(program, folder / "model.pt2")
