"""Skipping the groups of pictures in which nothing moves, without decoding all their frames."""
