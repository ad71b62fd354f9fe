import fcntl
import os
import signal
import subprocess

import pytest

from tests.support.outside import public_data
from tests.support.processes import eventually, json_lines, run

HIT, MISS = {"label": 1, "score": 0.9}, {"label": 1, "score": 0.1}


def recall(server, window="5m"):
    return server.scrape().value("classifier_recall", window=window)


def test_posted_events_show_in_the_next_scrape(serve):
    server = serve("--no-state")
    answer = server.post([HIT, HIT, HIT, MISS, {"label": 1, "score": "high"}])
    assert (answer.status_code, answer.json()["accepted"], answer.json()["rejected"]) == (200, 4, 1)
    assert recall(server) == 0.75
    assert "nothing is kept" in server.log


def test_following_the_nfl_games_gives_the_known_answers(serve):
    flags = "--label result1 --score elo_prob1 --segment playoff --window 1000 --window all"
    server = serve(public_data("nfl_games.csv"), *flags.split())
    eventually(lambda: sum(server.scrape().values("classifier_outcomes_total")) == 16494)
    scrape = server.scrape()
    order = ["true_positive", "false_positive", "false_negative", "true_negative"]

    def counts(family, **labels):
        return [scrape.value(f"classifier_{family}", outcome=each, **labels) for each in order]

    assert counts("window_outcomes", window="all") == [7682, 3633, 1884, 3295]
    assert counts("window_outcomes", window="1000") == [442, 255, 104, 199]
    assert counts("segment_outcomes_total", segment="1") == [354, 153, 36, 47]
    assert scrape.value("classifier_roc_auc", window="all") == pytest.approx(0.709286, abs=1e-4)
    assert scrape.value("classifier_roc_auc", window="1000") == pytest.approx(0.692094, abs=1e-6)
    assert scrape.value("classifier_rejected_events_total", reason="unknown_label") == 316


def test_standard_input_is_read_as_it_comes_and_its_end_stops_nothing(serve):
    server = serve("-", stdin=subprocess.PIPE)
    server.process.stdin.write(json_lines([HIT]).encode())
    server.process.stdin.flush()
    eventually(lambda: recall(server) == 1)
    server.process.stdin.write(json_lines([MISS]).encode().strip())
    server.process.stdin.close()
    eventually(lambda: recall(server) == 0.5)
    assert server.http.get("/-/ready").status_code == 200


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_and_the_state_is_there_again(serve, tmp_path, number):
    server = serve("--state-dir", tmp_path / "state")
    server.post([HIT, MISS, {"id": "a", "score": 0.9}])
    server.process.send_signal(number)
    assert server.process.wait(30) == 0
    assert "Traceback" not in server.log
    server = serve("--state-dir", tmp_path / "state")
    server.post([{"id": "a", "label": 1}])
    assert recall(server) == pytest.approx(2 / 3)


def test_a_reload_keeps_unchanged_windows_and_refuses_a_bad_config(serve, tmp_path):
    server = serve(config="windows: [5m, 100]")
    server.post([HIT, MISS])

    (tmp_path / "monitor.yaml").write_text("windows: [5m, 200]")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "config reloaded" in server.log)
    assert [recall(server, window) for window in ("5m", "100", "200")] == [0.5, None, None]
    assert any("200" in line and "empty" in line for line in server.log.splitlines())

    (tmp_path / "monitor.yaml").write_text("{windows: [5m, 200], state_dir: elsewhere}")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.log.count("config reloaded") == 2)
    assert "`state_dir` changes only at a restart" in server.log
    assert not (tmp_path / "elsewhere").exists()

    (tmp_path / "monitor.yaml").write_text("windws: [5m]")
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.scrape().value("classifier_config_last_reload_successful") == 0)
    assert "windows" in server.log.splitlines()[-1]
    assert server.post([HIT]).status_code == 200
    assert recall(server, "200") == 1


@pytest.mark.new_process
def test_by_default_what_was_acknowledged_survives_a_kill(serve, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    server = serve(".", cwd=folder)
    server.post([HIT, MISS])
    server.kill()
    assert f"storing state in {folder / 'monitor-state'}" in server.log
    assert "subfolders" not in server.log
    server = serve("**", cwd=folder)
    assert (recall(server), server.status()["rejected"]) == (0.5, {})
    assert f"resuming from {folder / 'monitor-state'}" in server.log


def test_a_config_can_turn_state_off(serve, tmp_path):
    server = serve(config="state_dir: false", cwd=tmp_path)
    assert "nothing is kept" in server.log
    assert not list(tmp_path.rglob("state.sqlite"))


def test_a_folder_that_cannot_be_written_gets_an_error_with_both_flags(tmp_path):
    (tmp_path / "monitor-state").touch()  # permissions would not stop root
    done = run("serve", "--listen", "127.0.0.1:0", cwd=tmp_path)
    assert done.returncode == 2
    assert all(word in done.stderr for word in ("monitor-state", "--state-dir", "--no-state"))


def test_history_that_is_piped_in_is_replayed_by_its_timestamps(serve):
    def day(number, misses):
        rows = [MISS] * misses + [HIT] * (100 - misses)
        return [
            row | {"timestamp": f"2020-01-{number:02}T12:{at * 7 % 60:02}:00Z"}
            for at, row in enumerate(rows)
        ]

    days = [day(number, 90 if number == 10 else 10) for number in range(1, 15)]
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1 << 20)
    os.write(writing, json_lines([row for rows in days[::-1] for row in rows]).encode())
    server = serve("-", "--no-state", stdin=reading)
    os.close(writing)
    eventually(lambda: "backfilled 1,400 events" in server.log)
    alerts = eventually(lambda: server.status()["alerts"])
    spike = [alert["time"][:10] for alert in alerts if alert["name"] == "FalseNegativeSpike"]
    assert spike == ["2020-01-10", "2020-01-11"]
