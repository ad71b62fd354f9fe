"""Says what a config would set aside or delete in a state directory, which it only reads."""

from contextlib import closing
from pathlib import Path

import numpy as np

from monitor.config.monitoring import Monitoring
from monitor.engine.grace import Replaced, replaced_by
from monitor.events.batch import ANY_MODEL
from monitor.events.crc import verify_crc
from monitor.store import codec
from monitor.store.database import explained, format_of, read_only
from monitor.store.history.table import HistoryTable
from monitor.store.reconfiguring import losses


def losses_in(path: Path, monitoring: Monitoring, now: int) -> list[str]:
    with explained(path), closing(read_only(path)) as db:
        db.execute("BEGIN")
        if format_of(db, path) == 1:
            return [f"{path} is of the first format, so this config was not compared with it"]
        rows = db.execute(
            "SELECT crc, data FROM checkpoint UNION ALL SELECT crc, data FROM journal"
        )
        stored, replaced, models = None, list[object](), set[str]()
        for row in rows:
            record = codec.decode(verify_crc(*row), lambda _: np.empty(0))
            stored = record.get("config", stored)
            replaced = record.get("replaced", replaced)
            models |= {key[0] for key in record.get("feed", ())} - {ANY_MODEL}
        first_day = HistoryTable(db, set()).first_day
    if stored is None or not (models or first_day):
        return []
    old, earlier = Monitoring.model_validate(stored), codec.convert(replaced, list[Replaced])
    kept = replaced_by(monitoring, old, earlier, first_day, now)
    return list(losses(old, monitoring, kept, sorted(models)))
