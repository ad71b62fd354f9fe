"""Writes the made-up logs of docs/walkthrough.md: a fraud model's scores, and the verdicts.

`python payments.py` starts them with a month of version v1. `python payments.py VERSION` adds the
traffic of this moment. Version v2 has a fault: in Europe it gets no amount.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

LOGS = Path("logs")
REVIEW_TIME = timedelta(seconds=5)


def add_payments(version: str, count: int, span: timedelta) -> None:
    logged = len(pl.read_csv(LOGS / "payments.csv")) if (LOGS / "payments.csv").exists() else 0
    random, end = np.random.default_rng(logged), datetime.now(UTC) - REVIEW_TIME
    is_fraud, region = random.random(count) < 0.1, random.choice(["eu", "us", "asia"], count)
    amount = random.lognormal(3.5 + 1.5 * is_fraud, 0.7).round(2)
    amount[(region == "eu") & (version == "v2")] = 0
    log_odds = 3 * np.log1p(amount) - 15 + 2 * random.normal(2 * is_fraud - 1.0)
    payments = pl.DataFrame(
        {
            "payment_id": [f"p{logged + number}" for number in range(count)],
            "timestamp": [end - span * age for age in sorted(random.random(count), reverse=True)],
            "model_version": version,
            "region": region,
            "amount": amount,
            "p_fraud": (1 / (1 + np.exp(-log_odds))).round(6),
        }
    )
    reviews = payments.select(
        "payment_id",
        pl.col("timestamp") + REVIEW_TIME,
        verdict=pl.Series(np.where(is_fraud, "fraud", "ok")),
    )
    for name, rows in ("payments.csv", payments), ("reviews.csv", reviews):
        with (LOGS / name).open("a") as file:
            file.write(rows.write_csv(include_header=not logged))


if __name__ == "__main__":
    LOGS.mkdir(exist_ok=True)
    if len(sys.argv) > 1:
        add_payments(sys.argv[1], 2000, timedelta(seconds=1))
    else:
        add_payments("v1", 30_000, timedelta(days=30))
