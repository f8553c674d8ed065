"""Headless Chromium, driven over the DevTools pipe. It opens only files."""

import json
import os
import select
import shutil
import signal
import subprocess

import pytest

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --remote-debugging-pipe"
)
PATIENCE_SECONDS = 120


class Browser:
    def __init__(self, program, profile):
        flags = [*FLAGS.split(), f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3, and answers on 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._unread, self._events, self._session = b"", [], {}

    def start(self):
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Network.enable")
        # The pages' own policy would hide a script that slipped in, or a request.
        self.call("Page.setBypassCSP", enabled=True)

    def _message(self):
        while b"\0" not in self._unread:
            is_ready = select.select([self._process.stdout], [], [], PATIENCE_SECONDS)[0]
            assert is_ready, "Chromium does not answer"
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._message()):
            self._events.append(message)
        assert "result" in message, message
        return message["result"]

    def open(self, path):
        """Load a page, and return the addresses that it asked for besides its own."""
        self._events.clear()
        assert "errorText" not in self.call("Page.navigate", url=path.as_uri())
        self.value(
            "document.readyState == 'complete' || new Promise(done => onload = () => done())"
        )
        requests = (e for e in self._events if e["method"] == "Network.requestWillBeSent")
        _, *others = (event["params"]["request"]["url"] for event in requests)
        return [url for url in others if not url.startswith("data:")]

    def lay_out(self, media, width):
        self.call("Emulation.setEmulatedMedia", media=media)
        size = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def value(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.skip("no Chromium is on the PATH")
    opened = Browser(program, tmp_path_factory.mktemp("profile"))
    try:
        opened.start()
        yield opened
    finally:
        opened.close()
