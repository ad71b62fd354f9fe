"""Alert rules and their lifecycle. They do no I/O: delivery is in `notify`."""
