"""`scan`, and the frame sources and the pipeline that `watch` shares with it."""
