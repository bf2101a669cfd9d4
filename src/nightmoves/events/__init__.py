"""From frames to events: the analyzer, segmentation, falls and zones."""
