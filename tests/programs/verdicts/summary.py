# A batch job loads a file and prints its size. A loop that opens a file for each request and keeps it is a leak.
# run: lines
# run: json
# run: gather
# run: each_request
# expect: growing at=kept objects>=1900
import asyncio
import json
import os
import sys

name = f"rows-{os.getpid()}.json"
with open(name, "w") as out:
    out.write("[\n" + '{"name": "a row", "values": [1.5, 2.5, 3.5]},\n' * 100_000 + "0]")
if sys.argv[1] == "lines":
    with open(name) as lines:
        rows = [line.split() for line in lines]
if sys.argv[1] == "json":
    with open(name) as text:
        rows = json.load(text)
if sys.argv[1] == "gather":

    async def main():
        await asyncio.gather(*[asyncio.sleep(0) for _ in range(10_000)])

    rows = [asyncio.run(main())]
if sys.argv[1] == "each_request":
    rows = []
    for _ in range(2000):
        with open(name, "rb") as data:
            rows.append(data.read(20_000))  # @kept
print(len(rows))
