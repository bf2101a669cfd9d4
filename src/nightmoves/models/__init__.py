"""Model cards, networks and their preprocessing, with one subpackage for each family."""
