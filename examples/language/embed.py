"""From a sentence to its vector with MiniLM. `tgexport embed.py -o embed.so` exports it for C."""

import tgexport
import torch
import transformers

NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Embedder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = tgexport.Tokenizer(transformers.AutoTokenizer.from_pretrained(NAME), 256)
        self.model = transformers.AutoModel.from_pretrained(NAME)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        states = self.model(self.tokenizer.encode(text)[None]).last_hidden_state[0]
        return torch.nn.functional.normalize(states.mean(0), dim=0)


def build() -> dict[str, tgexport.Entry]:
    text = torch.tensor([*b"An example."], dtype=torch.uint8)
    return {"embed": tgexport.Entry(Embedder().eval(), (text,), dynamic="dim0=bytes")}
