"""Translation with T5. `tgexport translate.py -o translate.so` exports it for translate.c."""

import tgexport
import torch
import transformers

NAME = "google-t5/t5-small"


class Translator(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(NAME, dtype=torch.float32)
        self.source = self.cache = None  # these become the package's state

    def encode(self, tokens: torch.Tensor) -> None:
        """Begins a translation."""
        self.source, self.cache = self.model.get_encoder()(tokens[None]), None

    def decode(self, tokens: torch.Tensor) -> torch.Tensor:
        """Takes the tokens of the translation that are new, and scores the next."""
        result = self.model(
            encoder_outputs=self.source, decoder_input_ids=tokens[None], past_key_values=self.cache
        )
        self.cache = result.past_key_values
        return result.logits[0, -1]


def build() -> dict[str, tgexport.Entry]:
    model = Translator().eval()
    return {
        "encode": tgexport.Entry(model.encode, (torch.arange(5),), dynamic="dim0=length:1.."),
        "decode": tgexport.Entry(model.decode, (torch.tensor([0]),)),
    }
