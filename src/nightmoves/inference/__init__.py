"""Using a model: predictions, fusion, evaluation and activation maps."""
