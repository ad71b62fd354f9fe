"""Alert rules and their lifecycle. Pure, like the core: delivery is in `monitor.notify`."""
