"""A chat with SmolLM2. `tgexport chat.py -o chat.so` exports it for chat.c."""

import sys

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
    return {"step": tgexport.Entry(Chat().eval(), (torch.arange(5),), dynamic="dim0=count:1..")}


if __name__ == "__main__":
    package, tokenizer = tgexport.export(build()), transformers.AutoTokenizer.from_pretrained(NAME)
    question = [{"role": "user", "content": sys.argv[1]}]
    tokens = tokenizer.apply_chat_template(question, add_generation_prompt=True).input_ids
    while (tokens := [int(package(torch.tensor(tokens)).argmax())]) != [tokenizer.eos_token_id]:
        print(tokenizer.decode(tokens), end="", flush=True)
