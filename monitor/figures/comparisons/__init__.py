"""Compares a champion with its challenger."""
