"""The model's Python: where it is, and how a function of it is recompiled."""
