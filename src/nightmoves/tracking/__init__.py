"""From frames to tubelets: change detection, person detection and tracking."""
