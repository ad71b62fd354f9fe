"""The state directory and its versioned format. docs/state.md describes it."""
