"""One file for each kind of network, in the key layout of its published weights."""
