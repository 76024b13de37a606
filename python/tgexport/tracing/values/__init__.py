"""What the model holds in the place of numbers, text, sequences and tensors."""
