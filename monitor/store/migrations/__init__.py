"""Each released format of the stored state as the next one. They work on plain values."""

FORMAT = 3
