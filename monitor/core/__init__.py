"""The join, the windows and the views of them. No I/O; time is an argument."""
