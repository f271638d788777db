"""The ways in which service.py handles a request. The line that leaks ends in the way's name."""
import ctypes
import functools
import gc
import importlib
import os
from typing import Any, Callable, Dict, List, Tuple


class Invoice:
    def __init__(self, number: int) -> None:
        self.number = number
        self.customer = "customer %d" % number


class Ledger:
    __slots__ = ("entries",)

    def __init__(self) -> None:
        self.entries: List[Any] = []


class Link:
    def __init__(self) -> None:
        self.other = self
        self.body = bytes(600)


UNSENT: Dict[int, Invoice] = {}
KEPT: List[Any] = []
LEDGER = Ledger()
EXTENSION = ctypes.PyDLL(os.environ.get("EXTENSION"))
MODULES = ["decimal", "email.parser", "http.server", "unittest", "xml.dom.minidom", "argparse",
           "logging.handlers", "tarfile", "statistics", "pydoc", "smtplib", "difflib"]


def instance(n: int) -> None:
    Invoice(-n)
    invoice = Invoice(n)  # instance
    UNSENT[n] = invoice


def render(n: int) -> bytes:
    return b"%d" % n * 20  # small


def small(n: int) -> None:
    KEPT.append(render(n))


def large(n: int) -> None:
    KEPT.append(bytes(5000 + n % 7))  # large


def record(n: int) -> None:
    LEDGER.entries.append({"number": n, "state": "open"})  # record


def array(n: int) -> None:
    KEPT.append(importlib.import_module("numpy").ones(500))  # array


def make_closure() -> Callable[[int], None]:
    seen: List[Invoice] = []

    def closure(n: int) -> None:
        seen.append(Invoice(n))  # closure
    return closure


closure = make_closure()


@functools.lru_cache(maxsize=None)
def cached(n: int) -> Invoice:
    return Invoice(n)  # cached


def reference(n: int) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(Invoice(n)))  # reference


def pooled(n: int) -> None:
    EXTENSION.remember(n)  # pooled
    EXTENSION.borrow(n)


def shrunk(n: int) -> None:
    EXTENSION.shrink(n)  # shrunk


@functools.lru_cache(maxsize=3000)
def bounded(n: int) -> Tuple[Invoice, bytes]:
    return Invoice(n), bytes(700)


def cycles(n: int) -> None:
    """The collector is tuned to run seldom, as in many a service."""
    gc.set_threshold(100_000)
    Link()


def uncollected(n: int) -> None:
    gc.disable()
    Link()


def imports(n: int) -> None:
    if n % 10 == 0 and MODULES:
        importlib.import_module(MODULES.pop())
