"""The three kinds of window. Each holds every group (segment) of one breakdown."""
