"""A monitor that follows a source, in which each event has a segment of its own."""

EVERY_ROW = "{windows: [all], segments: [n], repeated_ids: separate}"


def counted_rows(monitor):
    """Each row's number, as often as it was counted. So one counted twice or never is seen."""
    if not monitor.status("none")["models"]:
        return []
    segments = monitor.window()["segments"]["n"].items()
    return sorted(int(n) for n, figures in segments for _ in range(figures["events"]))
