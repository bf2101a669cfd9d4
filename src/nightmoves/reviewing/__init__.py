"""The views of a store: CSV, JSON Lines, subtitles and the page."""
