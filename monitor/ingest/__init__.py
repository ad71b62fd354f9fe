"""Bytes to validated columns of events: formats, field mapping and rejections."""
