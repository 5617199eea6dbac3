"""Whether a joint result is real: cross-validation, permutations and prior sensitivity."""
