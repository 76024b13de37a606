"""A Hugging Face model, with its inputs by name.

tgexport sentiment.py --dynamic dim0=batch:1..64 --dynamic dim1=length:1..512
"""

from typing import Any

import torch
import transformers

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def build() -> tuple[torch.nn.Module, Any]:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    texts = ["The soup was cold.", "We would gladly walk the same way again."]
    return model, tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
