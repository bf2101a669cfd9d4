"""Low-light enhancement, synthetic darkening and brightness statistics."""
