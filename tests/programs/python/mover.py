"""Keeps a list whose table moves, again and again, to memory that has just been mapped."""
import mmap
import time


class Kept:
    pass


KEPT: "list[object]" = [Kept() for _ in range(20_000)]
PADDING = [None] * 200_000
plugs = []
print("ready", flush=True)
while True:
    plugs.append(mmap.mmap(-1, 1 << 20))
    KEPT.extend(PADDING)
    del KEPT[20_000:]
    time.sleep(0.02)
