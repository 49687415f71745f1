# A broker delivers bursts of messages to its subscribers' queues. `outage` builds a backlog early on and
# works it off. With `abandoned`, one subscriber has left, and its queue still receives every message.
# run: steady
# gate: 0
# run: outage
# gate: 0
# run: abandoned
# gate: 1
# first: message
import asyncio
import random
import sys
import zlib

mode = sys.argv[1]


async def subscriber(inbox):
    if mode == "outage":
        await asyncio.sleep(0.4)
    while True:
        zlib.compress(await inbox.get())
        inbox.task_done()


async def main():
    rng = random.Random(17)
    inboxes = [asyncio.Queue() for _ in range(3 if mode == "abandoned" else 2)]
    tasks = [asyncio.create_task(subscriber(inbox)) for inbox in inboxes[:2]]
    for _ in range(80):
        for _ in range(rng.randrange(5, 100)):
            message = rng.randbytes(2000)  # @message
            for inbox in inboxes:
                inbox.put_nowait(message)
        await asyncio.sleep(0.02)
    for inbox, task in zip(inboxes, tasks, strict=False):
        await inbox.join()
        task.cancel()


asyncio.run(main())
