"""The Python interface. Users import it from `monitor` itself."""
