"""Renders the periodic report: one printable document, or its table as CSV."""
