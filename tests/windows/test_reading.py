import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from monitor.counts import contents, sums
from monitor.counts.summaries.losses import Losses
from monitor.stats.histogram import Histograms
from tests.support.stepped import Stepped


@pytest.mark.parametrize(("worth_grouping", "few_rows"), [(0, 50), (10**9, 50), (0, 2000)])
def test_the_sums_kept_for_readers_change_no_figure(monkeypatch, worth_grouping, few_rows):
    """Buckets come and leave, events come late, and each new segment lowers the others' bins."""
    monkeypatch.setattr(sums, "_WORTH_GROUPING", worth_grouping)
    monkeypatch.setattr(contents, "_FEWEST_ROWS", few_rows)
    monkeypatch.setattr("monitor.counts.summaries.scores._BINS_FOR_ALL_SEGMENTS", 400)
    config = "{windows: [1m, all], segments: [g], clock: event, alerts: []}"
    often, once, random = Stepped(config), Stepped(config), np.random.default_rng(1)
    for step in range(18):
        rows = zip(random.random(120), random.integers(30, size=120) // 10 * 10, strict=True)
        events = [
            {
                "score": score,
                "label": n % 2,
                "g": n % (1 + step // 4),
                "timestamp": often.seconds - int(age),
            }
            for n, (score, age) in enumerate(rows)
        ]
        for monitor in often, once:
            monitor.send(*events)
            monitor.wait(5)
        for window in often.durable.snapshot().models["default"].by_field["g"].windows.values():
            assert window.table.column("roc_auc", 1).values[0]
    assert often.scrape().text == once.scrape().text


@pytest.mark.parametrize("ages", [np.zeros(10), np.arange(10) * 300], ids=["new", "late"])
def test_a_read_does_not_merge_again_the_buckets_whose_groups_are_not_kept(monkeypatch, ages):
    """Each group has about as many bins as its buckets, and the whole window has far fewer."""
    monkeypatch.setattr(sums, "_WORTH_GROUPING", 0)
    monkeypatch.setattr(contents, "_FEWEST_ROWS", 100)
    monitor = Stepped("{windows: [1h], auc_bins: 4096, alerts: []}")
    random, merges, merged = np.random.default_rng(1), [], Histograms.merged

    def send_and_read(seconds_ago):
        times = (monitor.seconds - seconds_ago).tolist()
        monitor.send(*({"score": random.random(), "label": 1, "timestamp": t} for t in times))
        (view,) = monitor.durable.snapshot().models["default"].overall.windows.values()
        return view.table.histograms(1).positives.sum()

    send_and_read(np.arange(20_000)[::-1] // 6)
    send_and_read(ages)
    monkeypatch.setattr(
        Histograms, "merged", lambda parts, n: merges.extend(map(len, parts)) or merged(parts, n)
    )
    assert send_and_read(ages) == 20_020
    assert 0 < sum(merges) < 5000


@pytest.mark.parametrize("window", ["all", "1m"])
def test_a_rule_has_only_what_it_reads_summarized_for_each_outcome(monkeypatch, tmp_path, window):
    calls, summarize = [], Losses.summarize
    monkeypatch.setattr(Losses, "summarize", lambda *given: calls.append(1) or summarize(*given))
    rule = f"{{name: Low, metric: roc_auc, window: {window}, below: 0.1}}"
    config = f"{{windows: [{window}], alerts: [{rule}]}}"
    monitor, scores = Stepped(config, tmp_path), np.random.default_rng(1).random(200)
    labels = np.arange(200) % 2
    monitor.send(*({"score": s, "label": int(n)} for s, n in zip(scores, labels, strict=True)))
    assert len(calls) < 10  # the rule is evaluated 164 times
    monitor.store.journal.request_checkpoint()
    monitor.durable.commit()
    monitor.store.close()
    (view,) = (
        Stepped(config, tmp_path).durable.snapshot().models["default"].overall.windows.values()
    )
    assert view.column("brier", 1).values == [pytest.approx(brier_score_loss(labels, scores))]
    assert view.column("roc_auc", 1).values == [pytest.approx(roc_auc_score(labels, scores))]
