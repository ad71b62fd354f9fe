import random
import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa
from prometheus_client import CollectorRegistry

from monitor.config.loading import config_of
from monitor.config.sql import name_of
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.sql import database as reading
from monitor.inputs.sources.sql import look_back, statements
from monitor.inputs.sources.sql.drivers import Connector
from monitor.inputs.sources.sql.health import SqlMetrics
from monitor.inputs.sources.sql.source import SqlSource
from tests.support.processes import eventually
from tests.support.stepped import START, Stepped


class Killed(BaseException):
    pass


class Poller:
    """Each row has a segment of its own, so that one counted twice or never is seen."""

    def __init__(self, folder):
        self._folder, self.monitor, self.deliveries_left = folder, None, -1

    def start(self, url, segments="n", **settings):
        if self.monitor:
            self.close()
        config = f"{{windows: [all], segments: [{segments}], max_segments: 1000}}"
        self.monitor, self._registry = Stepped(config, self._folder), CollectorRegistry()
        sql = {"url": url, "query": "SELECT * FROM events", "cursor": "seq"} | settings
        (source,) = config_of({"sources": [{"sql": sql}]}).sources
        self._query = SqlSource(
            source.sql,
            mapping_of(self.monitor.durable.config, source),
            [name_of(source.sql, None)],
            SqlMetrics(self._registry),
            lambda: self.monitor.seconds,
        )
        self._query.start(self._deliver, self.monitor.durable.positions)
        return self

    def close(self):
        self._query._disconnect()
        self.monitor.store.close()

    def _deliver(self, delivery):
        self.deliveries_left -= 1
        if self.deliveries_left == -1:
            raise Killed
        return self.monitor.deliver(delivery)

    def poll(self, after=0):
        self.monitor.wait(after)
        self._query.poll(threading.Event())
        return self

    def counted(self):
        if not self.monitor.status()["models"]:
            return []
        segments = self.monitor.window()["segments"]["n"].items()
        return sorted(int(n) for n, figures in segments for _ in range(figures["events"]))

    def metric(self, name):
        labels = {"source": self._query.name}
        return self._registry.get_sample_value(f"classifier_sql_{name}", labels)


@pytest.fixture
def poller(tmp_path, monkeypatch):
    monkeypatch.setattr(look_back, "FEWEST_ROWS", 2)
    monkeypatch.setattr(reading, "PAGE_ROWS", 4)
    yield (poller := Poller(tmp_path / "state"))
    poller.close()


def test_ties_twins_and_late_rows_count_once_wherever_a_poll_is_cut(database, poller):
    rng, written = random.Random(1), []
    poller.start(database.url, look_back="45s")
    for step in range(25):
        rows = [(step - rng.randrange(3), step * 3 + rng.randrange(3)) for _ in range(6)]
        database.add(*rows)
        written += [n for _, n in rows]
        poller.deliveries_left = rng.choice([0, 1, 2, -1, -1, -1, -1])
        try:
            poller.poll(after=10)
        except Killed:
            poller.start(database.url, look_back="45s")
    poller.deliveries_left = -1
    assert poller.poll().counted() == sorted(written)
    poller.poll(after=60)
    (position,) = poller.monitor.durable.positions.values()
    assert position["below"] > 140
    assert poller.metric("missed_rows_total") == 0


def test_a_transaction_that_commits_after_a_later_one(postgres, poller):
    with postgres.engine.begin() as slow:
        slow.exec_driver_sql("INSERT INTO events VALUES (1, 1, 0.9, 1)")
        postgres.add(*((n, n) for n in range(2, 9)))
        assert poller.start(postgres.url).poll().poll(after=200).counted() == [*range(2, 9)]
    assert poller.start(postgres.url).poll().counted() == [*range(1, 9)]


def test_a_row_below_the_look_back_is_reported(database, poller, caplog):
    database.add(*((n, n) for n in range(2, 9)), ("NULL", 9))
    poller.start(database.url).poll().poll(after=400)
    database.add((1, 1))
    assert poller.poll(after=400).counted() == [*range(2, 9)]
    assert poller.metric("missed_rows_total") == 1
    assert "raise `look_back`" in caplog.text
    assert "1 row whose cursor is NULL" in caplog.text


@pytest.mark.parametrize(
    "cursor",
    [
        "timestamptz '2030-01-01 00:00+02' + seq * interval '1 microsecond'",
        "timestamp '2030-01-01' + seq * interval '1 hour'",
        "date '2030-01-01' + seq::int",
        "seq / 10.0",
        "(seq / 10.0)::real",
        "'row:' || seq || '%'",
        "lpad(seq::text, 32, '0')::uuid",
    ],
)
def test_cursors_of_each_type_go_on_after_a_restart(postgres, poller, cursor):
    settings = {"query": f"SELECT {cursor} AS at, label, score, n FROM events;", "cursor": "at"}
    postgres.add(*((n, n) for n in range(1, 9)))
    poller.start(postgres.url, **settings).poll().poll(after=400).poll(after=400)
    assert poller.metric("missed_rows_total") == 0
    postgres.add((7, 9), (9, 10))
    assert poller.start(postgres.url, **settings).poll().counted() == [*range(1, 11)]


def test_an_edited_query_or_a_new_field_counts_nothing_again(database, poller):
    database.add(*((n, n) for n in range(1, 9)))
    poller.start(database.url).poll().poll(after=400)
    query = "SELECT *, 'x' AS shop FROM events -- now with shops"
    poller.start(database.url, query=query).poll()
    database.add((9, 9))
    poller.start(database.url, "n, shop", query=query).poll()
    assert sum(poller.monitor.scrape().values("classifier_predictions_total")) == 9


def test_a_bad_row_is_rejected_alone(sqlite, poller):
    sqlite.run("INSERT INTO events VALUES (1, 1, 0.9, 1), (2, 1, 'high', 2), (3, 1, 1, 3)")
    assert poller.start(sqlite.url).poll().poll().counted() == [1, 3]
    assert sum(poller.monitor.status()["rejected"].values()) == 1


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"cursor": "sq"}, "no column"), ({"query": "SELECT * FROM absent"}, "absent")],
)
def test_a_wrong_query_is_named_in_the_log(database, poller, caplog, settings, reason):
    assert poller.start(database.url, **settings).poll().metric("up") == 0
    assert reason in caplog.text


def test_a_slow_query_is_given_up(postgres, poller, caplog):
    with postgres.engine.begin() as holder:
        holder.exec_driver_sql("LOCK TABLE events")
        assert poller.start(postgres.url, timeout="0.1s").poll().metric("up") == 0
    assert "no answer in 0.1s" in caplog.text


def test_a_wrong_password_is_not_logged(postgres, cluster, poller, caplog):
    poller.start(postgres.url.replace(cluster.password, "mistyped")).poll()
    assert "authentication failed" in caplog.text
    assert "mistyped" not in caplog.text


def test_mysql_gives_bits_and_instants_and_ends_a_slow_query(mariadb, poller, caplog):
    mariadb.run("ALTER TABLE events MODIFY label bit(1), ADD timestamp timestamp(6) NULL")
    at = START - 1800
    mariadb.run(f"INSERT INTO events VALUES (1, 1, 0.9, 1, from_unixtime({at}))")
    mariadb.run(f"INSERT INTO events VALUES (2, 0, 0.9, 2, from_unixtime({at + 0.5}))")
    for _ in range(2):
        poller.start(mariadb.url, cursor="timestamp").poll().poll(after=400)
    assert poller.monitor.counts() == (1, 1, 0, 0)
    assert poller.monitor.feed()["last_label"] == "2030-01-05T08:30:00.500000Z"

    slow = "SELECT seq, label, score, n + sleep(30) AS n FROM events"
    poller.start(mariadb.url, query=slow, timeout="0.3s").poll()
    assert "no answer in 0.3s" in caplog.text
    with mariadb.engine.connect() as connection:
        running = "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'"
        eventually(lambda: not connection.exec_driver_sql(running).scalar(), 10)


def test_a_driver_that_sends_and_gives_coarser_times_counts_no_row_again(
    postgres, poller, monkeypatch
):
    """As ClickHouse's do with DateTime64: they send seconds, and give microseconds."""
    exact = statements._parameter
    monkeypatch.setattr(statements, "_parameter", lambda at: exact(at.replace(microsecond=0)))
    query = "SELECT timestamp '2030-01-01' + seq * interval '70 ms' AS at, * FROM events"
    poller.start(postgres.url, query=query, cursor="at")
    for first in range(0, 40, 8):
        postgres.add(*((n, n) for n in range(first, first + 8)))
        poller.poll(after=400).poll(after=400)
    assert poller.counted() == [*range(40)]
    assert poller.metric("missed_rows_total") == 0


def test_a_with_clause_comes_first_where_it_may_not_be_nested(database, poller, monkeypatch):
    monkeypatch.setattr(Connector, "nests_with_clauses", False)
    sent, query = (
        [],
        "WITH a AS (SELECT *, ') select 5%:x' AS t FROM events) /* ( */ SELECT * FROM a",
    )
    database.add(*((n, n) for n in range(9)))
    with statements_into(sent):
        assert poller.start(database.url, query=query).poll().poll(400).counted() == [*range(9)]
    assert {text.index("WITH") for text in sent if "events" in text} == {0}


def test_a_column_keeps_the_case_that_the_database_gave_it(postgres, poller, monkeypatch):
    """SQLAlchemy lowers such names for Oracle and Snowflake."""
    monkeypatch.setattr(type(postgres.engine.dialect), "requires_name_normalize", True)
    postgres.add((1, 1))
    query = 'SELECT seq AS "SEQ", label AS "LABEL", score, n FROM events'
    assert poller.start(postgres.url, query=query).poll().counted() == [1]


@contextmanager
def statements_into(sent):
    def note(connection, cursor, statement, *_):
        sent.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    yield
    sa.event.remove(sa.Engine, "before_cursor_execute", note)


def test_a_poll_is_one_query_on_a_connection_that_is_kept_while_it_lasts(postgres, poller):
    others = "FROM pg_stat_activity WHERE application_name = 'classifier-monitor'"
    postgres.add((1, 1))
    poller.start(postgres.url).poll().poll(after=5)
    with statements_into(sent := []):
        poller.poll(after=5).poll(after=5)
    assert len(sent) == 2
    with postgres.engine.connect() as connection:
        assert connection.exec_driver_sql(f"SELECT state {others}").all() == [("idle",)]
    postgres.run(f"SELECT pg_terminate_backend(pid, 5000) {others}")
    postgres.add((2, 2))
    assert (poller.poll(after=5).counted(), poller.metric("up")) == ([1, 2], 1)


def test_the_application_can_write_to_its_file_while_a_backlog_is_read(sqlite, poller):
    rows = [
        (n // 25 if n < 50 else n, n) for n in range(90)
    ]  # also more ties than are read at once
    sqlite.add(*rows)
    poller.start(sqlite.url)
    deliver = poller.monitor.deliver

    def write_and_deliver(delivery):
        with closing(sqlite3.connect(sqlite.engine.url.database, timeout=0)) as application:
            application.execute("BEGIN EXCLUSIVE")
        return deliver(delivery)

    poller.monitor.deliver = write_and_deliver
    assert poller.poll().poll(after=400).counted() == [*range(90)]


def test_serve_through_an_outage_and_a_kill(postgres, cluster, serve, tmp_path):
    config = f"""
    state_dir: state
    sources:
      - sql: {{url: "{postgres.url}", query: SELECT * FROM events, cursor: seq, every: 0.1s}}
    """

    def counted():
        return sum(server.scrape().values("classifier_predictions_total"))

    postgres.run("INSERT INTO events SELECT n / 7, 1, 0.9, n FROM generate_series(1, 50000) n")
    server = serve(config=config)
    eventually(counted)
    server.kill()
    postgres.add((50000 // 7, 0), (7000, 0))
    cluster.stop()
    try:
        server = serve(config=config)
        eventually(lambda: "retrying" in server.log)
        assert server.scrape().value("classifier_sql_up") == 0
    finally:
        cluster.start()
    eventually(lambda: counted() >= 50002)
    postgres.add((9000, 0), (9000, 0))
    eventually(lambda: counted() >= 50004)
    assert (counted(), server.scrape().value("classifier_sql_up")) == (50004, 1)
    shown = [server.http.get(path).content for path in ("/", "/metrics", "/api/v1/status")]
    assert server.stop() == 0
    written = [*tmp_path.glob("*.log"), *(tmp_path / "state").rglob("*")]
    shown += [path.read_bytes() for path in written if path.is_file()]
    assert not any(cluster.password.encode() in each for each in shown)
