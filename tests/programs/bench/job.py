"""Builds, encodes and decodes records, and notes the time after each equal unit of work.

`run MS` answers with those times. The records' bodies are too large for Python's own pools, so
each is a call to malloc.
"""

import json
import sys
import time


def unit() -> None:
    records = [{"id": n, "body": "x" * (600 + 8 * n), "path": list(range(70))} for n in range(20)]
    for record in json.loads(json.dumps(records)):
        record["body"].upper().encode()


def main() -> None:
    print("ready", flush=True)
    for command in sys.stdin:
        ticks = [time.monotonic_ns()]
        end = ticks[0] + int(command.split()[1]) * 1_000_000
        while ticks[-1] < end:
            unit()
            ticks.append(time.monotonic_ns())
        print(" ".join(map(str, ticks)), flush=True)


main()
