"""The paper's experiments: a grid of models, light conditions and splits."""
