"""Chooses the cases whose labels would tell most about a model."""
