"""Speech to text with Whisper. `tgexport transcribe.py -o transcribe.so` exports it for C."""

import tgexport
import torch
import transformers

NAME = "openai/whisper-tiny"
SAMPLES = 30 * 16000


class LogMel(torch.nn.Module):
    """Whisper's features, of 30 seconds or of less."""

    def __init__(self) -> None:
        super().__init__()
        filters = transformers.AutoFeatureExtractor.from_pretrained(NAME).mel_filters
        self.filters, self.window = torch.tensor(filters).float().T, torch.hann_window(400)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        samples = torch.nn.functional.pad(samples, (0, SAMPLES - len(samples)))
        spectrum = torch.stft(samples, 400, 160, window=self.window, return_complex=True)
        levels = (self.filters @ spectrum[:, :-1].abs().square()).clamp(min=1e-10).log10()
        return (levels.maximum(levels.max() - 8) + 4) / 4


class Transcriber(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(NAME)
        self.features = LogMel()
        self.sound = self.cache = None  # these become the package's state

    def listen(self, samples: torch.Tensor) -> None:
        """Begins a transcript, from samples at 16 kHz."""
        self.sound, self.cache = self.model.get_encoder()(self.features(samples)[None]), None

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
    model, sound, tokens = Transcriber().eval(), torch.randn(16000), torch.arange(4)
    tokenizer = tgexport.Tokenizer(transformers.AutoTokenizer.from_pretrained(NAME))
    return {
        "listen": tgexport.Entry(model.listen, (sound,), dynamic=f"dim0=samples:..{SAMPLES}"),
        "write": tgexport.Entry(model.write, (tokens,), dynamic="dim0=count:1.."),
        "text": tgexport.Entry(tokenizer.decode, (tokens,), dynamic="dim0=count"),
    }
