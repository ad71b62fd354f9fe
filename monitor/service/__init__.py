"""The running monitor: one writer thread, and the doors to it."""
