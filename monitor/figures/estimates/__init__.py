"""A window's predictions as they will stand once all are labeled. See docs/methods.md."""
