"""Trials of controllers on simulated people."""
