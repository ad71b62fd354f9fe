"""Decodes bytes into rows, with a module for each format."""
