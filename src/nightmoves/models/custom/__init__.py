"""Networks whose code is the user's own or transformers'."""
