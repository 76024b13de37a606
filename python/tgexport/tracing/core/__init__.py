"""One run of the model: the statements that it makes, and the compiler that derives them."""
