"""Downloads a pretrained model and writes NAME.pt2, with calls and PyTorch's answers to them.

usage: trace.py resnet18|minilm FOLDER
"""

import sys
from pathlib import Path

import timm
import torch
import transformers
from torch.export import Dim

Call = tuple[torch.Tensor, ...]
Example = tuple[torch.nn.Module, list[Call], tuple[dict[int, Dim], ...]]


def resnet18() -> Example:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    blotches = [torch.randn(batch, 3, 8, 8) for batch in (2, 1, 5)]
    images = [torch.nn.functional.interpolate(b, size=224, mode="bicubic") for b in blotches]
    return model, [(image,) for image in images], ({0: Dim("batch", max=256)},)


class SentenceEmbedder(torch.nn.Module):
    """The encoder, with the pooling that sentence-transformers puts after it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(name)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        total = (states * attention_mask.unsqueeze(-1)).sum(1)
        return {"embedding": torch.nn.functional.normalize(total)}


def minilm() -> Example:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batches = [
        ["The ferry leaves at noon.", "When does the boat depart?"],
        ["Bread."],
        ["It rained for days, " * 30, "and then it stopped.", "Nobody had brought a coat."],
    ]
    encoded = [tokenizer(batch, padding=True, return_tensors="pt") for batch in batches]
    sizes = {0: Dim("batch", max=256), 1: Dim("length", max=512)}
    calls: list[Call] = [(e["input_ids"], e["attention_mask"]) for e in encoded]
    return SentenceEmbedder(name), calls, (sizes, sizes)


def main(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    model, calls, sizes = {"resnet18": resnet18, "minilm": minilm}[name]()
    program = torch.export.export(model.eval(), calls[0], dynamic_shapes=sizes)
    torch.export.save(program, folder / f"{name}.pt2")

    # For compare.c: each call's inputs and then its answer, each as rank, sizes and elements.
    with torch.no_grad(), open(folder / f"{name}.calls", "wb") as file:
        for call in calls:
            answer = model(*call)
            for tensor in (*call, answer["embedding"] if name == "minilm" else answer):
                file.write(torch.tensor([tensor.ndim, *tensor.shape]).numpy().tobytes())
                file.write(tensor.numpy().tobytes())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
