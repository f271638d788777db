"""published.py CASE [measure]: a service that drives a published leak in a package's old release.

The line that leaks ends in the case's name. With `measure`, it serves as fast as it can, and prints
by how many bytes a second its resident memory would grow at the usual pace.
"""
import collections
import contextlib
import gc
import io
import json
import select
import sys
import time
import zlib
from importlib import import_module
from typing import Any, Callable, Deque, Dict, Tuple

Request = Callable[[int], object]


def multidict() -> Request:
    headers = import_module("multidict").CIMultiDict

    def request(n: int) -> object:
        fields = [("X-Field-%d" % i, str(n)) for i in range(30)]
        incoming = headers(fields)  # multidict
        return [name.lower() for name in incoming.keys()]
    return request


def pandas(rows: int = 20000) -> Request:
    read_csv = import_module("pandas").read_csv
    table = "day,rain\n" + "".join("%d,%d.5\n" % (i, i % 9) for i in range(rows))
    return lambda n: read_csv(io.StringIO(table))  # pandas


def pandas_small() -> Request:
    return pandas(2000)


def protobuf() -> Request:
    status = import_module("google.protobuf.wrappers_pb2").BytesValue()

    def request(n: int) -> None:
        status.value = b"job %d " % n * 150  # protobuf
    return request


def msgspec_tuples() -> Request:
    msgpack = import_module("msgspec").msgpack
    decode, data = msgpack.Decoder(Tuple[int, ...]).decode, msgpack.encode(list(range(500, 530)))
    return lambda n: decode(data)  # msgspec_tuples


def msgspec_structs() -> Request:
    msgspec = import_module("msgspec")
    user = msgspec.defstruct("User", [("name", str), ("groups", list)])
    decode, data = msgspec.json.Decoder(user).decode, b'{"name": "alice", "groups": ["dev", "ops"]}'
    return lambda n: decode(data)  # msgspec_structs


def cryptography() -> Request:
    cipher = import_module("cryptography.hazmat.primitives.ciphers.aead").ChaCha20Poly1305
    return lambda n: cipher(b"%32d" % n)  # cryptography


def ujson_dump() -> Request:
    dump, closed = import_module("ujson").dump, io.StringIO()
    closed.close()

    def request(n: int) -> None:
        with contextlib.suppress(ValueError):
            dump({"id": n, "tags": ["reply"] * 20}, closed)  # ujson_dump
    return request


def ujson_integers() -> Request:
    loads = import_module("ujson").loads
    return lambda n: loads("[%d]" % (10 ** 100 + n))  # ujson_integers


def pycryptodome() -> Request:
    integer = import_module("Crypto.Math.Numbers").Integer
    return lambda n: integer(10 ** 300 + n)  # pycryptodome


def openapi() -> Request:
    validate = import_module("openapi_spec_validator").validate

    def request(n: int) -> None:
        spec = {"openapi": "3.0.0", "info": {"title": "shop", "version": str(n)}, "paths": {}}
        validate(spec)  # openapi
    return request


def resident() -> int:
    gc.collect()
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("RssAnon"))


def serve(request: Request, pace: int, measures: bool) -> None:
    replies: Deque[bytes] = collections.deque(maxlen=150)

    def handle(n: int) -> None:
        rows: Dict[str, Any] = {"row %d" % i: [n, i / 3] for i in range(25)}
        replies.append(json.dumps(rows).encode())
        json.loads(zlib.decompress(zlib.compress(replies[-1])))
        request(n)

    for n in range(60 * pace if measures else 300):
        handle(n)
    if measures:
        before = resident()
        for n in range(60 * pace, 660 * pace):
            request(n)
        return print(max(0, resident() - before) // 600)
    print("ready", flush=True)
    due = time.monotonic()
    while not select.select([0], [], [], max(0, due - time.monotonic()))[0]:
        n, due = n + 1, due + 1 / pace
        handle(n)


case = sys.argv[1]
serve(globals()[case](), 10 if case.startswith(("pandas", "openapi")) else 50, len(sys.argv) > 2)
