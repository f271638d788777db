"""service.py WAY [HOST [REQUESTS [LEAKS]]]: a service that goes one of billing.py's ways.

It serves REQUESTS a second, or all that it can if that is 0, and LEAKS of them a second go that
way. HOST is `plain`, `threads` or `asyncio`. It answers each line with how many it has served.
"""
import asyncio
import collections
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Deque

import billing

way, host, requests, leaks = sys.argv[1:] + ["plain", "200", "50"][len(sys.argv) - 2:]
handle: Callable[[int], object] = getattr(billing, way)
recent: Deque[bytes] = collections.deque(maxlen=100)
served = handled = 0
began = 0.0


def serve() -> float:
    """Returns the time until the next request."""
    global served, handled
    served += 1
    rows = [{"id": served + i, "name": "user %d" % i} for i in range(5)]
    recent.append(json.dumps(rows).encode()[:120])
    json.loads(json.dumps(rows))
    now = time.monotonic() - began
    if handled < now * float(leaks):
        handled += 1
        handle(100_000 + handled)
    return served / float(requests) - now if float(requests) else 0


async def request() -> float:
    return serve()


async def serve_in_tasks() -> None:
    while True:
        await asyncio.sleep(await asyncio.create_task(request()))


def answer() -> None:
    print("ready", flush=True)
    for _ in sys.stdin:
        print(served, flush=True)


def main() -> None:
    global began
    for n in range(3000 if way == "bounded" else 1):
        handle(n)
    began = time.monotonic()
    listener = threading.Thread(target=answer)
    listener.start()
    if host == "asyncio":
        threading.Thread(target=asyncio.run, args=[serve_in_tasks()], daemon=True).start()
        return listener.join()
    with ThreadPoolExecutor(4) as pool:
        while listener.is_alive():
            wait = pool.submit(serve).result() if host == "threads" else serve()
            if wait > 0:
                time.sleep(wait)


main()
