"""For gdb: counts the used chunks of glibc's main arena by size, in as few reads as it can."""

import collections

import gdb  # type: ignore

PIECE = 1 << 24


def main() -> None:
    inferior = gdb.selected_inferior()
    with open(f"/proc/{inferior.pid}/maps") as maps:
        span = next(line.split()[0] for line in maps if line.endswith("[heap]\n"))
    chunk, end = (int(bound, 16) for bound in span.split("-"))
    counts: dict[int, int] = collections.defaultdict(int)
    size = 0
    while chunk < end:
        words = inferior.read_memory(chunk, min(PIECE, end - chunk)).cast("B").cast("Q")
        at, length = 1, len(words)
        while at < length:
            header = words[at]
            counts[size] += header & 1
            size = header & ~7
            at += size >> 3
        chunk += 8 * (at - 1)
    for size, count in counts.items():
        print(count, "chunks of", size)


main()
