"""Drives a stock Firefox, which Playwright cannot, through its Marionette protocol on loopback."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

_PREFERENCES = {
    "marionette.port": 0,  # any free one, which Firefox writes into the profile
    # No name resolves and no proxy is used, so that Firefox reaches no other machine.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    # Fewer processes start sooner.
    "dom.ipc.processPrelaunch.enabled": False,
    "layout.css.prefers-color-scheme.content-override": 0,  # dark
}


@contextmanager
def firefox(program, profile):
    """Gives a function that sends one command, and returns its result. The theme is dark."""
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in _PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    process = subprocess.Popen(
        [program, "--headless", "--marionette", "--no-remote", "--profile", profile],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"},
    )
    try:
        address = ("127.0.0.1", _port(process, profile / "MarionetteActivePort"))
        with socket.create_connection(address, timeout=120) as link, link.makefile("rb") as stream:

            def send(command, **parameters):
                packet = json.dumps([0, 1, command, parameters]).encode()
                link.sendall(b"%d:%b" % (len(packet), packet))
                error, result = _receive(stream)[2:]
                assert error is None, error
                return result.get("value", result)

            _receive(stream)  # the greeting
            send("WebDriver:NewSession")
            yield send
    finally:
        process.terminate()
        process.wait()


def _port(process, file):
    deadline = time.monotonic() + 120
    while not (file.exists() and file.read_text().strip()):
        assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
        time.sleep(0.1)
    return int(file.read_text())


def _receive(stream):
    """A packet is its length in digits, a colon, and JSON."""
    length = b""
    while (digit := stream.read(1)).isdigit():
        length += digit
    return json.loads(stream.read(int(length)))
