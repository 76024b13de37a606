"""Speech to text with Whisper. `tgexport transcribe.py -o transcribe.so` exports it for C."""

import tgexport
import torch
import transformers

NAME = "openai/whisper-tiny"


class Transcriber(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(NAME)
        self.sound = self.cache = None  # these become the package's state

    def listen(self, features: torch.Tensor) -> None:
        """Begins a transcript, from the log-mel features of 30 seconds."""
        self.sound, self.cache = self.model.get_encoder()(features[None]), None

    def write(self, tokens: torch.Tensor) -> torch.Tensor:
        """Takes the tokens that are new, and scores the next. Some are not to be written."""
        rules = self.model.generation_config
        banned = rules.suppress_tokens + ([] if self.cache else rules.begin_suppress_tokens)
        result = self.model(
            encoder_outputs=self.sound, decoder_input_ids=tokens[None], past_key_values=self.cache
        )
        self.cache = result.past_key_values
        return result.logits[0, -1].index_fill(0, torch.tensor(banned), -1e9)


def build() -> dict[str, tgexport.Entry]:
    model = Transcriber().eval()
    return {
        "listen": tgexport.Entry(model.listen, (torch.randn(80, 3000),)),
        "write": tgexport.Entry(model.write, (torch.arange(4),), dynamic="dim0=count:1.."),
    }
