"""Labelled clips: class directories, lists, official splits and groups."""
