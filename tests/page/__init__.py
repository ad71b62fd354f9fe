"""It is a package, so that all its tests can share the browsers."""
