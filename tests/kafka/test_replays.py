import json
import random
from collections import defaultdict

import pytest

from monitor.app.cluster.entries import as_list
from monitor.app.cluster.join_store import WorkerJoinStore
from monitor.app.cluster.sinks import LARGEST_MESSAGE
from monitor.events.columns.blobs import Blobs
from monitor.store.migrations.format_1_join import JoinEntry, Label, Prediction, as_columns
from monitor.times import SECOND
from tests.kafka.logs import Logs, Result, State
from tests.kafka.traffic import MODELS, assert_same_auc, counts_of, give, traffic
from tests.support.stepped import START, Stepped

ALL = "windows: [all]\n"


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_any_replay_of_any_step_gives_the_counts_of_one_process(seed, tmp_path):
    config, pick = MODELS + "label_wait: 100s\nunlabeled: negative", random.Random(seed)
    logs, single, served = Logs(config), Stepped(config), Stepped(config, tmp_path)
    for round_ in range(5):
        predictions, labels, corrections = traffic(range(round_ * 60, round_ * 60 + 120), seed)
        unnamed = [{"id": label["id"], "label": label["label"]} for label in labels[:10]]
        events = [*pick.sample(predictions + labels, len(predictions + labels)), *corrections]
        give(single, events + unnamed)
        committed, saved = logs.joined.copy(), [State(state) for state in logs.states]
        start = len(logs.inputs)
        logs.produce(events + unnamed)
        logs.route(start, start + pick.randrange(200))  # a router dies, and the next starts over
        logs.join()
        logs.route(pick.randrange(start + 1))
        logs.wait(0)
        logs.wait(37)
        logs.report_to(served)
        logs.joined = committed  # a worker dies, and its state is rolled back or not
        logs.states = [pick.choice(pair) for pair in zip(saved, logs.states, strict=True)]
        logs.join()
        served.store.close()
        served = Stepped(config, tmp_path, served.seconds)
        logs.report_to(served)
        single.wait(37)
        assert counts_of(served.scrape()) == counts_of(single.scrape())
    assert_same_auc(served.scrape(), single.scrape())
    assert all(single.scrape().values("classifier_assumed_negative_total"))
    logs.wait(300)
    assert [list(state) for state in logs.states] == [[b"head"]] * 3


def test_comparisons_and_tags_on_workers_are_those_of_one_process():
    config = (
        ALL + "models: {a: {}, b: {}, t: {tags: [x, y]}}\ncompare: [{champion: a, challenger: b}]"
    )
    logs, single, served, chance = Logs(config), Stepped(config), Stepped(config), random.Random(1)
    events = []
    for id_ in range(90):
        whole = {"label": 1} if id_ % 3 == 0 else {}
        events += [{"id": id_, "model": m, "score": chance.random()} | whole for m in "ab"]
        events.append({"id": f"t{id_}", "model": "t", "score": [chance.random(), 0.7]})
        for _ in range(2):  # the second may be a correction
            events += [{"id": id_, "label": chance.randrange(2)}] * (not whole)
            events.append({"id": f"t{id_}", "label": chance.sample("xy", chance.randrange(3))})
    give(single, events)
    logs.produce(events)
    logs.route(0)
    logs.join()
    logs.wait(0)
    logs.report_to(served)
    ours, theirs = (each.status()["comparisons"][0]["windows"]["all"] for each in (served, single))
    assert (ours["pairs"], ours["recall"]) == (90, theirs["recall"])
    assert served.window(model="t")["macro_f1"] == single.window(model="t")["macro_f1"] > 0


@pytest.mark.long
def test_workers_give_the_estimates_and_the_page_of_one_process():
    config = ALL + "label_wait: 400s\nunlabeled: negative"
    logs, single, served, chance = Logs(config), Stepped(config), Stepped(config), random.Random(1)
    labels, reported = defaultdict(list), 0
    for step in range(60):
        events = labels.pop(step, [])
        for id_ in range(step * 60, step * 60 + 60):
            is_missed = chance.random() < (0.2 if step < 50 else 0.7)
            events.append({"id": id_, "score": 0.1 if is_missed else 0.9})
            labels[step + (chance.randint(2, 12) if is_missed else 1)].append(
                {"id": id_, "label": 1}
            )
        logs.send(*events)
        logs.report_to(served, start=reported)
        reported = len(logs.results)
        single.send(*events)
        for each in (logs, single, served):
            each.wait(10)
    ours, theirs = (each.window()["estimated"] for each in (served, single))
    assert ours["predictions"] == theirs["predictions"] == 3600
    assert ours["classes"]["1"]["fn"] == pytest.approx(theirs["classes"]["1"]["fn"], rel=1e-3)
    assert ours["completeness"] < 0.95
    ours, theirs = (
        [a["evidence"]["misses"] for a in m.status()["alerts"]] for m in (served, single)
    )
    assert ours == theirs != []


def test_no_wait_ends_past_the_watermark_whether_by_a_tick_or_by_a_message_for_its_id():
    config = ALL + "label_wait: 10s\nunlabeled: negative"
    logs, served = Logs(config), Stepped(config)
    logs.send(*({"id": n, "score": 0.9} for n in range(10)))
    logs.routed_through = START + 5
    logs.wait(60)
    logs.send(*({"id": n, "label": 1} for n in range(7)))
    logs.report_to(served)
    assert served.counts() == (7, 0, 0, 0)
    logs.routed_through = None
    logs.wait(1)
    logs.report_to(served)
    assert served.counts() == (7, 3, 0, 0)


def rounded(figures):
    """Segments that are met in another order are summed in another order."""
    return json.loads(json.dumps(figures), parse_float=lambda number: round(float(number), 10))


def test_models_are_divided_among_monitors_by_their_configs():
    logs, single = Logs(MODELS), Stepped(MODELS)
    for events in traffic(range(300)):
        logs.send(*events)
        give(single, events)
    for model, settings in (("fraud", "{features: [amount]}"), ("churn", "{}")):
        served = Stepped(f"windows: [all, 1h]\nsegments: [region]\nmodels: {{{model}: {settings}}}")
        logs.report_to(served)
        assert list(served.status()["models"]) == [model]
        assert rounded(served.window(model=model)) == rounded(single.window(model=model))


def test_a_monitor_that_joins_late_shows_all_that_waits_and_retracts_nothing_it_never_saw():
    logs, served = Logs(ALL, partitions=1), Stepped(ALL + "models: {default: {}}")
    logs.send(*({"id": n, "score": 0.9} for n in range(5)), {"id": 0, "label": 1})
    missed = len(logs.results)
    logs.send({"id": 0, "label": 0}, {"id": 1, "label": 1})
    logs.report_to(served, start=missed)
    assert served.counts() == (1, 1, 0, 0)
    assert served.scrape().value("classifier_pending_predictions") == 3


def test_a_correction_leaves_exactly_the_windows_that_held_its_outcome():
    """The monitor lags: both outcomes are older, by the workers' clock, than both windows."""
    logs, served = Logs(ALL, partitions=1), Stepped(ALL, seconds=START + 60)
    logs.send({"id": "a", "score": 0.9}, {"id": "a", "label": 1})
    logs.report_to(served)
    logs.send({"id": "b", "score": 0.9}, {"id": "b", "label": 1})
    served.configure("windows: [all, 1d]")
    logs.report_to(served)
    assert [served.counts("all"), served.counts("1d")] == [(2, 0, 0, 0), (1, 0, 0, 0)]
    logs.send({"id": "a", "label": 0}, {"id": "b", "label": 0})
    logs.report_to(served)
    assert [served.counts("all"), served.counts("1d")] == [(0, 2, 0, 0)] * 2


def test_workers_with_another_config_are_matched_by_name_or_refused():
    logs = Logs("segments: [device, region]\nmodels: {a: {}, b: {positive: spam}}")
    served = Stepped(ALL + "segments: [region, shop]\nmodels: {a: {}, b: {}}")
    event = {"score": 0.9, "device": "phone", "region": "eu"}
    logs.send(event | {"model": "a", "label": 1}, event | {"model": "b", "label": "spam"})
    logs.report_to(served)
    segments = served.window(model="a")["segments"]
    assert [list(segments["region"]), list(segments["shop"])] == [["eu"], ["__missing__"]]
    assert served.window(model="b")["events"] == 0
    assert served.status()["rejected"] == {"unknown_model": 1}


def test_the_cap_on_models_holds_across_partitions():
    logs, served = Logs("max_models: 2"), Stepped("max_models: 2")
    logs.send(*({"id": n, "model": f"m{n}", "score": 0.9} for n in range(30)))
    logs.report_to(served)
    assert len(served.status()["models"]) == 2
    assert served.status()["rejected"] == {"too_many_models": 28}


def test_a_large_result_is_sent_in_parts_that_each_count_once():
    config = ALL + "segments: [note]"
    logs, served = Logs(config, partitions=1), Stepped(config)
    logs.send(*({"id": n, "score": 0.9, "note": f"{n}" + "x" * 100_000} for n in range(60)))
    before = len(logs.results)
    logs.send(*({"id": n, "label": label} for n in range(60) for label in (1, 0)))
    assert len(logs.results) > before + 4
    assert max(map(len, logs.results)) < LARGEST_MESSAGE
    whole, logs.results = logs.results, logs.results[: before + 2]
    logs.report_to(served)
    logs.results = whole
    logs.report_to(served)
    assert served.counts() == (0, 60, 0, 0)


def test_a_topic_that_was_recreated_is_not_taken_for_a_replay():
    logs, served = Logs(ALL), Stepped(ALL)
    logs.send(*[{"score": 0.9, "label": 1}] * 5)
    logs.wait(1)
    logs.inputs = []
    logs.send(*[{"score": 0.1, "label": 1}] * 3)
    logs.route(0)
    logs.join()
    logs.report_to(served)
    assert served.counts() == (5, 0, 3, 0)


def test_a_foreign_message_in_the_results_topic_is_rejected():
    logs, served = Logs(ALL), Stepped(ALL)
    logs.results += map(Result, [b'{"label": 1}', b"", b"\x97" + b"\x01" * 7])
    logs.send({"score": 0.9, "label": 1})
    logs.report_to(served)
    assert (served.counts(), served.status()["rejected"]) == ((1, 0, 0, 0), {"malformed": 3})


def test_an_id_keeps_every_field_of_each_of_its_entries():
    prediction = Prediction(5, 1, 77, [0.25, 0.0], {"amount": -3.5}, {"region": 'é"'}, 6)
    entries = [
        ("a\0", JoinEntry("fraud", 9, prediction, Label(7, "yes", {"cost": 2.0}), 8, 1, 1 << 61)),
        ("a\0", JoinEntry("", 4, None, Label(3, "no"), None, -1, 0)),
        ("ü", JoinEntry("churn", 2, prediction, None, None, -1, 0)),
    ]
    WorkerJoinStore(state := State(), 0).put(rows := as_columns(entries))
    (found,) = WorkerJoinStore(state, 0).take(Blobs.of([b"a\0", b"a", "ü".encode(), b"a\0"]))
    assert as_list(found["id"]) == [id_.encode() for id_, _ in entries]
    assert as_list(found["label"]) == [b"yes", b"no", b""]
    assert {n: as_list(c) for n, c in found.items()} == {n: as_list(c) for n, c in rows.items()}


def test_more_deadlines_than_fit_in_one_call_are_each_taken_once():
    waiting, ids = WorkerJoinStore(state := State(), next_second=0), [str(n) for n in range(4500)]
    entries = [JoinEntry("m", SECOND * n, None, Label(0, "1"), None, -1, 0) for n in (1, 2)]
    waiting.put(as_columns([(id_, entries[n % 2]) for n, id_ in enumerate(ids)]))
    assert waiting.take_due(SECOND, 1000) == []
    taken = [rows["id"].to_text() for _ in range(5) for rows in waiting.take_due(3 * SECOND, 1000)]
    waiting.put(as_columns([]))
    assert max(map(len, taken)) < 2000
    assert (sorted(id_ for some in taken for id_ in some), state) == (sorted(ids), {})


def test_repeats_and_labelers_on_workers_are_those_of_one_process():
    config, chance = ALL + "trusted_labelers: [audit]", random.Random(2)
    logs, single, served, events = Logs(config), Stepped(config), Stepped(config), []
    for id_ in range(90):
        case = {"id": id_, "score": chance.random()}
        for labeler in chance.sample(["ann", "bob", "audit"], chance.randrange(1, 3)):
            events += [case | {"labeler": labeler, "label": chance.randrange(2)}] * 2
    events.append({"label": 1, "score": None})
    give(single, events)
    logs.produce(chance.sample(events, len(events)))
    logs.route(0)
    logs.join()
    logs.wait(0)
    logs.report_to(served)
    ours, theirs = served.window(), single.window()
    assert (ours["events"] + ours["disputed"], ours["unanswered"]) == (90, 1)
    assert served.counts() == single.counts()
    assert (ours["basis"], ours["accuracy"]) == ("estimated", pytest.approx(theirs["accuracy"]))
