"""Join, windows and alert rules put together. `serve`, `report` and `demo` all run this."""
