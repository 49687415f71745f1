# An http.server takes 500 paced reports of 60 readings each, then idles. It sums them, notes a number for
# each report (about 20 KiB), or keeps every reading as small objects (over 4 MiB).
# run: sums
# gate: 0
# run: means
# gate: 0
# run: readings
# gate: 1
# first: readings
import http.client
import random
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

mode = sys.argv[1]
SUMS = [0.0] * 60
MEANS = []
READINGS = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        words = self.rfile.read(int(self.headers["Content-Length"])).split()
        for sensor, word in enumerate(words):
            SUMS[sensor] += float(word)
            if mode == "readings":
                READINGS.append({"sensor": sensor, "value": float(word)})  # @readings
        if mode == "means":
            MEANS.append(sum(map(float, words)) / len(words))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *args):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
rng = random.Random(23)
for _ in range(500):
    client = http.client.HTTPConnection(*server.server_address, timeout=60)
    client.request("POST", "/", " ".join(str(rng.random()) for _ in range(60)))
    assert client.getresponse().status == 204
    client.close()
    time.sleep(0.002)
time.sleep(1.5)
server.shutdown()
server.server_close()
