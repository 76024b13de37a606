"""Runs one of the C programs, and holds its tokens against those of transformers' generate().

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
from transformers.convert_slow_tokenizer import bytes_to_unicode

GREEDY = {"do_sample": False, "num_beams": 1, "max_new_tokens": 200}
QUESTIONS = [
    "What is the capital of France?",
    "And of Japan?",
    "Which of the two is larger?",
    "Thanks!",
]
SENTENCES = [
    "The house is wonderful.",
    "We walked along the river until it grew dark, and then we took the train home.",
    "How much does a ticket to the museum cost?",
    "Good morning.",
]
Case = tuple[bytes, list[int]]  # what the program reads, and the tokens that it must write


def as_line(tokens: list[int]) -> bytes:
    return " ".join(map(str, tokens)).encode() + b"\n"


def chat(name: str, tokenizer: Any) -> list[Case]:
    """One conversation. A turn begins with the last token that the model wrote."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    cases: list[Case] = []
    history: list[int] = []
    for question in QUESTIONS:
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, tokenize=False
        )
        turn = tokenizer(
            "\n" + text[text.index("<|im_start|>user") :] if history else text
        ).input_ids
        given = torch.tensor([history + turn])
        answer = model.generate(given, attention_mask=torch.ones_like(given), **GREEDY)[0].tolist()
        cases.append((as_line(history[-1:] + turn), answer[given.numel() :]))
        history = answer
    return cases


def translate(name: str, tokenizer: Any) -> list[Case]:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    texts = [f"translate English to {to}: {s}" for to in ("German", "French") for s in SENTENCES]
    return [
        (as_line(tokens), model.generate(torch.tensor([tokens]), **GREEDY)[0, 1:].tolist())
        for tokens in tokenizer(texts).input_ids
    ]


def spoken(text: str) -> Any:
    """At 16 kHz."""
    wave = subprocess.run(
        ["espeak-ng", "--stdout", "-s", "140", text], capture_output=True, check=True
    ).stdout
    rate, samples = int.from_bytes(wave[24:28], "little"), np.frombuffer(wave[44:], "<i2")
    return np.interp(
        np.arange(0, len(samples), rate / 16000), np.arange(len(samples)), samples / 32768
    )


def transcribe(name: str, _: Any) -> list[Case]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    extract = transformers.AutoFeatureExtractor.from_pretrained(name)
    sounds = [extract(spoken(text), sampling_rate=16000, return_tensors="pt") for text in SENTENCES]
    return [
        (
            features.numpy().tobytes(),
            model.generate(features, language="en", task="transcribe", **GREEDY)[0].tolist(),
        )
        for features in (sound.input_features for sound in sounds)
    ]


def vocabulary(tokenizer: Any) -> str:
    """T5 spells a space as a low bar. The others spell each byte as a letter."""
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    if "\u2581" in pieces:
        return "".join(piece.replace("\u2581", " ").encode().hex() + "\n" for piece in pieces)
    return "".join(bytes(map(byte_of.__getitem__, piece)).hex() + "\n" for piece in pieces)


def main(program: Path) -> None:
    name = importlib.import_module(program.name).NAME
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    cases = {f.__name__: f for f in (chat, translate, transcribe)}[program.name](name, tokenizer)
    (path := program.with_suffix(".vocabulary")).write_text(vocabulary(tokenizer))
    given = b"".join(case[0] for case in cases)
    report = subprocess.run([program, path], input=given, stderr=subprocess.PIPE).stderr.decode()
    expected = [[token for token in case[1] if token != tokenizer.eos_token_id] for case in cases]
    if [line.split() for line in report.splitlines()] != [[*map(str, each)] for each in expected]:
        sys.exit(f"transformers gives {expected}, and the program:\n{report}")
    print(f"{program.name}: the same {sum(map(len, expected))} tokens, on {len(cases)} inputs")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    main(Path(sys.argv[1]).absolute())
