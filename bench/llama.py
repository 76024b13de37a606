"""Races the chat recipe against llama.cpp in each precision. The files are kept in build/llama.

The error is the mean Kullback-Leibler divergence of the next token from PyTorch's float32, on a
text unlike that of the samples.
"""

import argparse
from pathlib import Path
from typing import Any

import chat
import gguf
import numpy as np
import tgexport
import torch
import transformers
from caller import ROOT
from llama_engines import CAPACITY, DEEP, JUDGED, PROMPT
from pretrained import prose
from turns import take_turns

FORMATS = {"fp32": "F32", "w8": "Q8_0", "w4": "Q4_0"}
ROUNDS, SAMPLES = 5, 32
COLUMNS = {f"reads {PROMPT}": ".0f", f"writes after {PROMPT}": ".1f", f"writes after {DEEP}": ".1f"}
COLUMNS |= {"error": ".4f", "MB": ".0f"}


def write_gguf(model: Any, kind: str, file: Path) -> None:
    """As its own tools would: with the pairs that it rotates side by side, and the output layer in
    8 bits at least."""
    config, writer = model.config, gguf.GGUFWriter(file, "llama")
    writer.add_context_length(CAPACITY)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if "q_proj" in name or "k_proj" in name:
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        own = "F32" if weight.ndim == 1 else "Q8_0" if "embed" in name and kind == "Q4_0" else kind
        stored = gguf.GGMLQuantizationType[own]
        data = gguf.quantize(weight.detach().numpy(), stored)
        writer.add_tensor(names.get_name(name, [".weight"]), data, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()


@torch.no_grad()
def prepare(precision: str, folder: Path) -> dict[str, Path]:
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(chat.NAME), chat.Chat().eval()
    seen, unseen = (torch.tensor(tokenizer(prose(use)).input_ids) for use in ("calibrate", "judge"))
    expected = model.model(unseen[None, :JUDGED]).logits[0]
    np.savez(folder / "judge.npz", tokens=unseen.numpy(), expected=expected.numpy())
    ours, theirs = folder / f"{precision}.so", folder / f"{FORMATS[precision]}.gguf"
    write_gguf(model.model, FORMATS[precision], theirs)
    samples = [(part,) for part in seen.split(PROMPT)[:SAMPLES]] if precision != "fp32" else None
    options: dict[str, Any] = {"precision": precision, "samples": samples, "verify": False}
    tgexport.export(model, (seen[:5],), dynamic="dim0=count:1..", output=ours, **options)
    return {f"tgexport {precision}": ours, f"llama.cpp {FORMATS[precision]}": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    folder, script = ROOT / "build/llama", ROOT / "bench/llama_engines.py"
    folder.mkdir(exist_ok=True)
    print(f"| Tokens a second | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for precision in options.precision:
        files = prepare(precision, folder)
        race = take_turns({e: [script, file, options.threads] for e, file in files.items()}, ROUNDS)
        for engine, result in race.items():
            cells = [format(result[column], form) for column, form in COLUMNS.items()]
            print(f"| {engine} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
