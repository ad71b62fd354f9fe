"""The running monitor: one writer thread, its clock, and what starts and stops around it."""
