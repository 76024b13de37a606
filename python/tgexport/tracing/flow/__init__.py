"""Branches, loops and state."""
