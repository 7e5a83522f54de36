"""A browser blurs its clock, to ticks of 0.1 ms or more, and keeps no processor time."""

import time

thread_time = time.perf_counter


def _tick() -> float:
    start = time.perf_counter()
    while (now := time.perf_counter()) == start:
        pass
    return now - start


SHORTEST_TIMING = 10 * min(_tick() for _ in range(3))
