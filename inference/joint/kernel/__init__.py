"""The compiled sampler: one file per move, and `sweep` to run them."""
