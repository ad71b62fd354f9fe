import gzip
import io
import json

import polars as pl
import pytest

from monitor.errors import MonitorError
from monitor.inputs import files
from monitor.inputs.sources.files import sender
from monitor.inputs.sources.objects import listings
from tests.storage.stores import SECRET
from tests.support.processes import eventually, json_lines
from tests.support.reading import counts, report
from tests.support.reports import report_json


def events(*numbers):
    return json_lines({"id": n, "label": 1, "score": 0.9, "n": n} for n in numbers)


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_a_report_reads_a_prefix_a_glob_and_one_object(store, scheme):
    store.put("logs/region=eu/a b.parquet", parquet(label=[1, 0], score=[0.9, 0.8]))
    store.put("logs/region=us/b.csv.gz", gzip.compress(b"label,score\n1,0.1\n"))
    store.put("logs/_temporary/0/c.csv", "label,score\n1,0.1\n")
    store.put("logs-old/d.csv", "label,score\n0,0.1\n")
    top = f"{scheme}://{store.bucket}"
    status = report(f"{top}/logs", segments=["region"])
    assert counts(status) == (1, 1, 1, 0)
    regions = status["models"]["default"]["windows"]["all"]["segments"]["region"]
    assert {name: figures["events"] for name, figures in regions.items()} == {"eu": 2, "us": 1}
    assert counts(report(f"{top}/logs*/**/*.csv*")) == (0, 0, 1, 1)
    assert counts(report(f"{top}/logs-old/d.csv")) == (0, 0, 0, 1)


def test_sagemakers_capture_is_read_from_its_bucket_and_since_skips_its_older_hours(store):
    for day, score in (1, "0.9"), (9, "0.2"):
        output = {"endpointOutput": {"data": score, "encoding": "CSV"}}
        about = {"eventId": f"e{day}", "inferenceTime": f"2025-03-0{day}T09:00:00Z"}
        truth = {"groundTruthData": {"data": "1", "encoding": "CSV"}}
        capture = json.dumps({"captureData": output, "eventMetadata": about})
        store.put(f"capture/AllTraffic/2025/03/0{day}/09/a.jsonl", capture)
        label = json.dumps(truth | {"eventMetadata": {"eventId": f"e{day}"}})
        store.put(f"truth/2025/03/0{day}/10/a.jsonl", label)
    folders = f"s3://{store.bucket}/capture/", f"s3://{store.bucket}/truth"
    assert counts(report(*folders)) == (1, 0, 1, 0)
    store.requests.clear()
    assert counts(report_json(*folders, "--since", "2025-03-05"), "range") == (0, 0, 1, 0)
    assert not [request for request in store.requests if "/03/01/" in request]


def test_credentials_and_the_endpoint_come_from_a_profile(store, monkeypatch, tmp_path):
    keys = f"aws_access_key_id = of-profile\naws_secret_access_key = {SECRET}\n"
    (tmp_path / "aws").write_text(f"[default]\nendpoint_url = {store.url}\n{keys}")
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.delenv(name)
    store.put("a.jsonl", events(1))
    assert counts(report(f"s3://{store.bucket}")) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("url", "refusal", "message"),
    [
        ("s3://absent/logs", None, "there is no bucket s3://absent"),
        ("s3://{}/other", None, "there is no file there"),
        ("s3://{}/logs", ("", 403, "InvalidAccessKeyId"), r"refused \(403 InvalidAccessKeyId\)"),
        ("s3://{}/logs", ("a.jsonl", 403, "AccessDenied"), r"a.jsonl: the credentials are refused"),
        ("az://{}/logs", ("", 404, "ContainerNotFound"), "there is no bucket az://"),
        ("s3://{}/logs", ("", 503, "SlowDown"), r"answers with an error \(503 SlowDown\)"),
        (f"s3://key:{SECRET}@{{}}/logs", None, "takes no credentials"),
        (f"https://{{}}/a.csv?Signature={SECRET}", None, "download the file"),
        ("s3a://{}/logs", None, "write s3://"),
    ],
)
def test_each_failure_has_its_message_without_a_secret(store, url, refusal, message):
    store.put("logs/a.jsonl", events(1))
    store.refusal = refusal
    with pytest.raises(MonitorError, match=message) as raised:
        report(url.format(store.bucket))
    assert SECRET not in str(raised.value)


def test_each_object_counts_once_through_kills_and_outages(store, follow, monkeypatch, caplog):
    monkeypatch.setattr(files, "BLOCK_LINES", 2)
    monkeypatch.setattr(sender, "_ENOUGH_ROWS", 1)
    store.put("logs/a.jsonl", events(*range(6)))
    store.put("logs/b.jsonl", events(6))
    follower = follow(f"s3://{store.bucket}/logs")
    follower.deliveries_left = 1
    assert 0 < len(follower.poll()) < 6
    store.refusal = "b.jsonl", 500, "InternalError"
    assert follower.poll() == follower.poll() == [*range(6)]
    assert follower.deliveries[-1].unreachable
    assert not any(delivery.read_through for delivery in follower.deliveries)
    assert caplog.text.count("cannot be read") == 1 and SECRET not in caplog.text
    store.refusal = None
    assert follower.poll() == [*range(7)]
    assert follower.deliveries[-1].read_through
    follower.restart(model="default")
    assert follower.poll() == [*range(7)]


def test_a_damaged_object_is_named_once_and_holds_up_no_other(store, follow, caplog):
    store.put("a.parquet", b"PAR1\x15 and no more")
    store.put("b.jsonl", events(1))
    follower = follow(f"s3://{store.bucket}")
    assert follower.poll() == follower.poll() == [1]
    assert caplog.text.count("a.parquet cannot be read: not a whole Parquet") == 1


def test_an_object_that_is_uploaded_again_with_more_rows_adds_only_those(store, follow):
    store.put("a.csv", "label,prediction,n\n1,1,1\n")
    follower = follow(f"s3://{store.bucket}/a.csv")
    assert follower.poll() == [1]
    store.put("a.csv", "label,prediction,n\n1,1,1\n1,1,1\n1,1,2\n")
    assert follower.poll() == [1, 1, 2]
    store.put("a.csv", "label,prediction,n\n1,1,3\n")
    assert follower.poll() == [1, 1, 2, 3]


def test_a_poll_lists_the_ends_of_each_series_and_a_late_object_is_found_later(
    store, follow, monkeypatch
):
    monkeypatch.setattr(listings, "PAGE", 2)
    monkeypatch.setattr(listings, "LOOK_BACK", 2)
    for number in range(12):
        store.put(f"c/{'ab'[number % 2]}/2030/01/{number + 10}/x.jsonl", events(number))
    follower = follow(f"s3://{store.bucket}/c")
    assert follower.poll() == [*range(12)]
    for number, key in (12, "a/2030/02/01/x"), (13, "b/2030/01/20/x"), (14, "a/2029/01/01/x"):
        store.put(f"c/{key}", events(number))
    store.requests.clear()
    assert follower.poll() == [*range(14)]
    listed = [request for request in store.requests if "list-type" in request]
    assert len(listed) == 2 and all("start-after=c" in request for request in listed)
    assert follower.poll(seconds=30) == [*range(15)]


def test_objects_that_are_compacted_count_once(store, follow):
    store.put("a.jsonl", events(1, 2))
    store.put("b.jsonl", events(3))
    follower = follow(f"s3://{store.bucket}")
    follower.poll()
    numbers = [4, 3, 2, 1]
    store.put("all.parquet", parquet(id=numbers, n=numbers, label=[1] * 4, score=[0.9] * 4))
    assert follower.poll() == [1, 2, 3]
    store.delete("a.jsonl")
    assert follower.poll() == [1, 2, 3]
    store.delete("b.jsonl")
    assert follower.poll() == [1, 2, 3, 4]
    assert len([key for key in follower.monitor.durable.positions if key.startswith("object")]) == 1


def test_serve_follows_a_bucket_and_a_table_in_it(store, serve):
    store.put("logs/a.jsonl", events(1, 2))
    table = f"s3://{store.bucket}/table"
    for label, mode in (1, "append"), (0, "overwrite"):
        rows = pl.DataFrame({"label": [label], "score": [0.9]})
        rows.write_delta(table, mode=mode, storage_options={"allow_http": "true"})
    assert counts(report(table)) == (0, 1, 0, 0)
    server = serve(config=f"windows: [all]\nsources: [file: {table}, file: {table[:-5]}logs]")
    eventually(lambda: server.status()["models"] and counts(server.status()) == (2, 1, 0, 0))
    assert SECRET not in server.log
