"""The appearance family: the paper's networks, on RGB clips."""
