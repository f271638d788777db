"""Tests for pytest that run for twelve seconds. With LEAK=1 they keep their orders."""

import os
import time
from typing import Callable


class Order:
    def __init__(self, number: int) -> None:
        self.number = number


KEPT: list[Order] = []
START = time.monotonic()


def case(turn: int) -> Callable[[], None]:
    def test() -> None:
        orders = [Order(number) for number in range(50)]
        if os.environ.get("LEAK") == "1":
            KEPT.extend(orders)
        time.sleep(max(0.0, START + 0.04 * turn - time.monotonic()))

    return test


globals().update({f"test_{turn}": case(turn) for turn in range(300)})
