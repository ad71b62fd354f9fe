"""What model servers log, unwrapped to plain events."""
