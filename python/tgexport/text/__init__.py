"""Tokenizers that go into a package."""
