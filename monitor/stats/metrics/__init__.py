"""Each metric declared once, and the table of their values that rules and outputs read."""
