"""The motion family: a small network on optical flow."""
