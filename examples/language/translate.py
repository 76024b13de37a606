"""Translation with T5. `tgexport translate.py -o translate.so` exports it for translate.c."""

import tgexport
import torch
import transformers

NAME = "google-t5/t5-small"


class Translator(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForSeq2SeqLM.from_pretrained(NAME, dtype=torch.float32)
        self.tokenizer = tgexport.Tokenizer(transformers.AutoTokenizer.from_pretrained(NAME))
        self.source = self.cache = None  # these become the package's state

    def read(self, text: torch.Tensor) -> None:
        """Begins a translation."""
        self.source, self.cache = self.model.get_encoder()(self.tokenizer.encode(text)[None]), None

    def write(self, tokens: torch.Tensor) -> torch.Tensor:
        """Takes the tokens of the translation that are new, and scores the next."""
        result = self.model(
            encoder_outputs=self.source, decoder_input_ids=tokens[None], past_key_values=self.cache
        )
        self.cache = result.past_key_values
        return result.logits[0, -1]


def build() -> dict[str, tgexport.Entry]:
    model, text = Translator().eval(), torch.tensor([*b"An example."], dtype=torch.uint8)
    return {
        "read": tgexport.Entry(model.read, (text,), dynamic="dim0=bytes"),
        "write": tgexport.Entry(model.write, (torch.tensor([0]),)),
        "text": tgexport.Entry(model.tokenizer.decode, (torch.arange(5),), dynamic="dim0=count"),
    }
