"""Summaries by the time of the prediction, kept on disk, and the ranges that are read from them."""
