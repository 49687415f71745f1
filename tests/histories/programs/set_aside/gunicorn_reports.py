# Two gunicorn workers render 1,600 reports through a cache, and stop on SIGTERM. It holds 120, or any number.
# run: bounded
# gate: 0
# run: unbounded
# gate: 1
# first: report
import functools
import http.client
import os
import random
import socket
import subprocess
import sys
from pathlib import Path


@functools.lru_cache(maxsize=120 if sys.argv[1] == "bounded" else None)
def render(number):
    return random.Random(number).randbytes(12000)  # @report


def app(environ, start_response):
    body = render(int(environ["PATH_INFO"][1:]))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


def serve(descriptor):
    from gunicorn.app.base import BaseApplication

    class Service(BaseApplication):
        def load_config(self):
            self.cfg.set("bind", f"fd://{descriptor}")
            self.cfg.set("workers", 2)
            self.cfg.set("loglevel", "warning")
            self.cfg.set("worker_tmp_dir", os.getcwd())
            if "control_socket_disable" in self.cfg.settings:
                self.cfg.set("control_socket_disable", True)

        def load(self):
            return app

    Service().run()


def request_reports():
    listener = socket.create_server(("127.0.0.1", 0))
    command = [sys.executable, Path(__file__), sys.argv[1], str(listener.fileno())]
    server = subprocess.Popen(command, pass_fds=[listener.fileno()])
    rng = random.Random(21)
    try:
        for _ in range(1600):
            client = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
            client.request("GET", f"/{rng.randrange(rng.choice([20, 10**9]))}")
            assert len(client.getresponse().read()) == 12000
            client.close()
    finally:
        server.terminate()
    sys.exit(server.wait())


if len(sys.argv) > 2:
    serve(sys.argv[2])
else:
    request_reports()
