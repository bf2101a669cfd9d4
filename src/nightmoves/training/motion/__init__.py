"""Training of the motion network, on simulated and real clips."""
