"""KinD (Zhang et al. 2019): inference, networks, training and import of the official weights."""
