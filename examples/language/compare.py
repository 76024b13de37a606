"""Runs one of the C programs, and holds what it prints against what transformers gives.

usage: compare.py PROGRAM. The speech for transcribe is made by espeak-ng.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

GREEDY = {"do_sample": False, "num_beams": 1, "max_new_tokens": 200}
QUESTIONS = [
    "What is the capital of France?",
    "And of Japan?",
    "Which of the two is larger?",
    "Say thank you in Japanese: ありがとう 🙂",
]
SENTENCES = [
    "The house is wonderful.",
    "We walked along the river until it grew dark, and then we took the train home.",
    "How much does a ticket to the museum cost?",
    "Good morning.",
]


def printed(program: Path, given: list[str] | bytes) -> str:
    data = given if isinstance(given, bytes) else "".join(f"{line}\n" for line in given).encode()
    return subprocess.run([program], input=data, stdout=subprocess.PIPE, check=True).stdout.decode()


def expect_texts(ours: str, tokenizer: Any, answers: list[list[int]]) -> str:
    theirs = "".join(tokenizer.backend_tokenizer.decode(tokens) + "\n" for tokens in answers)
    if ours != theirs:
        sys.exit(f"transformers gives:\n{theirs}\nand the program:\n{ours}")
    return f"{ours}the same text, of {sum(map(len, answers))} tokens, on {len(answers)} inputs"


def chat(program: Path, name: str, tokenizer: Any) -> str:
    """One conversation."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    messages, answers = [{"role": "system", "content": "You are a helpful assistant."}], []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        given = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        answers.append(model.generate(**given, **GREEDY)[0, given.input_ids.numel() :].tolist())
        messages.append(
            {"role": "assistant", "content": tokenizer.backend_tokenizer.decode(answers[-1])}
        )
    return expect_texts(printed(program, QUESTIONS), tokenizer, answers)


def translate(program: Path, name: str, tokenizer: Any) -> str:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    texts = [f"translate English to {to}: {s}" for to in ("German", "French") for s in SENTENCES]
    answers = [
        model.generate(**tokenizer(text, return_tensors="pt"), **GREEDY)[0].tolist()
        for text in texts
    ]
    return expect_texts(printed(program, texts), tokenizer, answers)


def embed(program: Path, name: str, _: Any) -> str:
    from sentence_transformers import SentenceTransformer

    texts = [*QUESTIONS, *SENTENCES, " ".join(SENTENCES * 20), ""]
    ours = np.loadtxt(printed(program, texts).splitlines())
    if (error := np.abs(ours - SentenceTransformer(name).encode(texts)).max()) > 1e-5:
        sys.exit(f"the vectors differ from those of sentence-transformers by {error}")
    return f"the same {len(texts)} vectors, to {error:.1e}"


def spoken(text: str) -> Any:
    """At 16 kHz."""
    wave = subprocess.run(
        ["espeak-ng", "--stdout", "-s", "140", text], capture_output=True, check=True
    ).stdout
    rate, samples = int.from_bytes(wave[24:28], "little"), np.frombuffer(wave[44:], "<i2")
    return np.interp(
        np.arange(0, len(samples), rate / 16000), np.arange(len(samples)), samples / 32768
    )


def transcribe(program: Path, name: str, tokenizer: Any) -> str:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    extract = transformers.AutoFeatureExtractor.from_pretrained(name)
    ours, answers = "", []
    for samples in (spoken(text).astype(np.float32) for text in SENTENCES):
        features = extract(samples, sampling_rate=16000, return_tensors="pt").input_features
        answers += model.generate(features, language="en", task="transcribe", **GREEDY).tolist()
        ours += printed(program, samples.tobytes())
    return expect_texts(ours, tokenizer, answers)


def main(program: Path) -> None:
    name = importlib.import_module(program.name).NAME
    compare = {f.__name__: f for f in (chat, embed, translate, transcribe)}[program.name]
    print(compare(program, name, transformers.AutoTokenizer.from_pretrained(name)))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    main(Path(sys.argv[1]).absolute())
