"""A window's predictions as they will stand once all are labeled. docs/labels.md has the method."""
