"""Keeps objects in many ways. It answers `counts` with the interpreter's own, and `more` by adding
a thousand objects each of some classes that the collector does not list.
"""
import asyncio
import collections
import ctypes
import dataclasses
import functools
import gc
import sys
import threading
from typing import Any, Callable, Dict, List, Set, Tuple

gc.set_threshold(1 << 30)


def kind(name: str, base: Any = object, **namespace: Any) -> Any:
    return type(name, (base,), {"__module__": "hoard", **namespace})


def many(name: str, base: Any = object, *arguments: Any, **namespace: Any) -> List[Any]:
    made = kind(name, base, **namespace)
    return [made(*arguments) for _ in range(500)]


@dataclasses.dataclass
class Server:
    sessions: Dict[str, Any]
    shared = many("InClass")


def with_closure() -> Callable[[], int]:
    seen = many("InClosure")
    return lambda: len(seen)


def with_default(memo: List[Any] = many("InDefault")) -> None:
    pass


@functools.lru_cache(maxsize=None)
def look_up(key: int, made: Any = kind("InCache")) -> Any:
    return made()


async def work() -> None:
    pending = many("InTask")
    await asyncio.sleep(1e6, pending)


def make_loose_ends() -> None:
    for lost in many("Lost"):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(lost))
    for ring in many("Ring"):
        ring.next, ring.undo = ring, functools.partial(print, ring)
    for key in range(500):
        look_up(key)


server = Server({"secret %d" % n: it for n, it in enumerate(many("InDict"))})
count = with_closure()
slotted = kind("Slotted", __slots__=("queue",))()
slotted.queue = collections.deque(many("InDeque", __slots__=("a", "b")))
tags: Set[Any] = set(many("InSet"))
sizes: Tuple[List[Any], ...] = (many("Large", bytes, 3000), many("Größe", str, "€"),
                                many("Number", int, 1 << 70), many("Row", tuple, range(90)))
plain: List[Any] = []
loop = asyncio.new_event_loop()
task = loop.create_task(work())
loop.run_until_complete(asyncio.sleep(0))


def serve() -> None:
    backlog = many("InLocal")
    gc.collect()
    make_loose_ends()
    print("ready", flush=True)
    for order in sys.stdin:
        if order == "more\n":
            plain.extend((bytes(n + 2), "text %d" % n, n + 0.5, n + 10 ** 6) for n in range(1000))
            print(len(backlog), flush=True)
        else:
            classes = collections.Counter(map(type, gc.get_objects()))
            print(*("%s.%s=%d" % (it.__module__, it.__name__, n) for it, n in classes.items()))
            sys.stdout.flush()


threading.Thread(target=serve).start()
