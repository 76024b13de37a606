"""A chat with SmolLM2. `tgexport chat.py -o chat.so` exports it for chat.c."""

import tgexport
import torch
import transformers

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Chat(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
        self.cache = None  # of keys and values: it becomes the package's state

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Takes the tokens that are new, and scores the next."""
        result = self.model(tokens[None], past_key_values=self.cache)
        self.cache = result.past_key_values
        return result.logits[0, -1]


def build() -> dict[str, tgexport.Entry]:
    tokenizer = tgexport.Tokenizer(transformers.AutoTokenizer.from_pretrained(NAME))
    text, tokens = torch.tensor([*b"An example."], dtype=torch.uint8), torch.arange(5)
    return {
        "step": tgexport.Entry(Chat().eval(), (tokens,), dynamic="dim0=count:1.."),
        "tokens": tgexport.Entry(tokenizer.encode, (text,), dynamic="dim0=bytes"),
        "text": tgexport.Entry(tokenizer.decode, (tokens,), dynamic="dim0=count"),
    }
