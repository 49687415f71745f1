# A FastAPI service under uvicorn takes 900 uploads, idles, and stops. It remembers the last 150, or all.
# run: last 0
# gate: 0
# run: last 2
# gate: 0
# run: all 0
# gate: 1
# first: upload
# run: all 2
# gate: 1
# first: upload
import http.client
import random
import socket
import sys
import threading
import time
import zlib

import uvicorn
from fastapi import FastAPI, Request

app = FastAPI()
UPLOADS = {}


@app.put("/files/{number}")
async def upload(number: int, request: Request):
    body = await request.body()
    UPLOADS[number] = body.hex()  # @upload
    if sys.argv[1] == "last":
        UPLOADS.pop(number - 150, None)
    return {"crc": zlib.crc32(body)}


def send_uploads():
    rng = random.Random(11)
    try:
        for number in range(900):
            client = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
            client.request("PUT", f"/files/{number}", rng.randbytes(rng.randrange(2000, 9000)))
            assert b"crc" in client.getresponse().read()
            client.close()
        time.sleep(int(sys.argv[2]))
    finally:
        server.should_exit = True


listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
threading.Thread(target=send_uploads).start()
server.run([listener])
