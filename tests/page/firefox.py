"""As much of Marionette, Firefox's own remote protocol, as one pass through the page takes."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.support.outside import program
from tests.support.processes import eventually, free_port


@contextmanager
def firefox(folder):
    """Gives a function that sends a WebDriver command. Firefox itself stays offline."""
    settings = {"marionette.port": (port := free_port()), "network.dns.disabled": True}
    settings |= {"network.proxy.type": 0, "network.connectivity-service.enabled": False}
    lines = (
        f"user_pref({json.dumps(key)}, {json.dumps(value)});" for key, value in settings.items()
    )
    (folder / "user.js").write_text("\n".join(lines))
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--profile", folder]

    def connected():
        with suppress(ConnectionError):
            return socket.create_connection(("127.0.0.1", port), timeout=60)

    def answer():
        return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1), b":")))))

    def send(name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        connection.sendall(b"%d:%b" % (len(message), message))
        *_, error, result = answer()
        assert not error, error
        return (result or {}).get("value")

    with subprocess.Popen(command, env={"HOME": str(folder)}, stderr=subprocess.DEVNULL) as process:
        try:
            with eventually(connected) as connection, connection.makefile("rb") as stream:
                answer()
                send("NewSession")
                yield send
        finally:
            process.kill()
