"""Where the tracer takes over from Python's functions and from PyTorch's."""
