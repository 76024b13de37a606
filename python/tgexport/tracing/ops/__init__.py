"""PyTorch's ops, as statements."""
