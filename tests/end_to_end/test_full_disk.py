import resource
import signal
import subprocess
import threading

import psutil

from monitor.store.backup import back_up
from tests.deploy.webhook import webhook
from tests.support.processes import eventually, json_lines
from tests.support.reading import counts
from tests.support.stepped import TP

CONFIG = "{windows: [%s], alerts: [{name: Silent, silent_for: 3s}], notify: [{webhook: '%s'}]}"


def test_windows_age_and_rules_page_and_a_refused_reload_stays_refused(serve, tmp_path):
    with webhook() as (url, pages):
        arguments, log = ("--state-dir", tmp_path / "state"), []
        server = serve(
            *arguments, config=CONFIG % ("2s, all", url), wait=False, stderr=subprocess.PIPE
        )
        threading.Thread(target=lambda: log.extend(server.process.stderr), daemon=True).start()
        address = eventually(lambda: [line for line in log if b"listening on" in line])
        server.http.base_url = address[0].decode().split()[4]
        server.post([TP])
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        (tmp_path / "monitor.yaml").write_text(CONFIG % ("2s", url + "/other"))
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.scrape().value("classifier_config_last_reload_successful") == 0)
        eventually(lambda: pages)
        assert server.http.get("/-/ready").status_code == 503
        assert counts(server.status(), "2s") == (0, 0, 0, 0)

        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: server.post([TP]).is_success)
        assert counts(server.status(), "all") == (2, 0, 0, 0)
        eventually(lambda: len(pages) > 1)
        assert [page["status"] for page in pages[:2]] == ["firing", "resolved"]


def test_it_starts_on_a_full_disk_and_goes_on_once_there_is_room(serve, tmp_path):
    (events := tmp_path / "events.jsonl").write_text(json_lines([TP]))
    arguments, log = (events, "--state-dir", state := tmp_path / "state"), []
    server = serve(*arguments, config="windows: [all]")
    eventually(lambda: server.status()["models"])
    server.stop()
    events.write_text(json_lines([TP, TP]))

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    options = {"wait": False, "stderr": subprocess.PIPE, "preexec_fn": fill_disk}
    server = serve(*arguments, config="windows: [all, 1h]", **options)
    threading.Thread(target=lambda: log.extend(server.process.stderr), daemon=True).start()
    address = eventually(
        lambda: [line for line in log if b"listening on" in line or b"error:" in line]
    )
    server.http.base_url = address[0].decode().split()[4]
    assert server.scrape().value("classifier_store_writable") == 0
    assert counts(server.status(), "all") == (1, 0, 0, 0)

    psutil.Process(server.process.pid).rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: counts(server.status(), "all") == (2, 0, 0, 0))
    assert counts(server.status(), "1h") == (1, 0, 0, 0)
    back_up(state, tmp_path / "copy")
