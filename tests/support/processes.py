"""Starting real servers on loopback, and waiting for things to come true."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest


def require(present, what):
    """Skip for want of a program, except where ROADCAST_NO_SKIPS says that all must be there."""
    if not present:
        (pytest.fail if os.environ.get("ROADCAST_NO_SKIPS") else pytest.skip)(f"needs {what}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, seconds=180, every=0.1):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(every)
    return result


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("ROADCAST_")}
    return inherited | {f"ROADCAST_{name.upper()}": str(value) for name, value in settings.items()}


def roadcast(*arguments, check=True, **settings):
    """Run the command to its end."""
    command = [sys.executable, "-m", "service", *map(str, arguments)]
    done = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


class Server:
    """`roadcast serve` in a process of its own. Keywords are settings."""

    def __init__(self, folder, command=("serve",), **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = {"data_dir": folder, "port": free_port(), **settings}
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        self.http = httpx.Client(base_url=self.url, timeout=120)
        self.process, self._command, self._log = None, command, folder / "server.log"

    def start(self, wait=True):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "service", *self._command],
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
            )
        return self.wait() if wait else self

    def wait(self):
        eventually(lambda: self.process.poll() is not None or is_listening(self.settings["port"]))
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def family(self):
        """The service's process and those that it has started, the trainer among them."""
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children()]

    @contextmanager
    def frozen(self):
        """As when a virtual machine is paused: every connection stays open, and says nothing."""
        family = self.family()
        try:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def post(self, path, body=None):
        return self.http.post(path, json=body).raise_for_status().json()

    def stored(self, segment_id, **span):
        reply = self.http.get("/counts", params={"segment_id": segment_id, **span})
        return [each["count"] for each in reply.json().get("counts", [])]

    def settle(self):
        """Wait until the trainer has done all that is due."""
        eventually(lambda: self.get("/status")["caught_up"])

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
        if error[0]:
            print(self.log)
