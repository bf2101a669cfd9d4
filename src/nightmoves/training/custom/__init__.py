"""Training of custom networks: those defined by a user's code or by transformers."""
