"""Multilevel fMRI group analysis: runs, subjects and the group."""
