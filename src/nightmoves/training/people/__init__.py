"""Training of the person detector and the pose network."""
