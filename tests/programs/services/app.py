"""A WSGI application. With LEAK=1 it keeps a receipt of every request."""

import json
import os
from collections.abc import Callable, Iterable

LEAKS = os.environ.get("LEAK") == "1"


class Receipt:
    def __init__(self, path: str) -> None:
        self.path = path


RECEIPTS: list[Receipt] = []
PAGES: dict[str, bytes] = {}


def app(environ: dict[str, str], start: Callable[..., object]) -> Iterable[bytes]:
    path = environ["PATH_INFO"]
    if path not in PAGES:
        PAGES[path] = json.dumps({"path": path, "rows": list(range(50))}).encode()
    receipt = Receipt(path)  # leak
    if LEAKS:
        RECEIPTS.append(receipt)
    start("200 OK", [("Content-Length", str(len(PAGES[path])))])
    return [PAGES[path]]
