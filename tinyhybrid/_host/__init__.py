"""What Python runs on: a computer of its own, or a tab in a browser.

A browser has no threads and no processes, runs no programs, and has a kernel of its own kind.
The names here work on both, and `browser/` holds all that differs.
"""

import sys

IN_BROWSER = sys.platform == "emscripten"

if sys.platform == "emscripten":
    from .browser.clock import SHORTEST_TIMING, thread_time
    from .browser.threads import Background, Condition, Thread
else:
    from threading import Condition, Thread
    from time import thread_time

    from .background import Background

    SHORTEST_TIMING = 0.0  # seconds that the clock can measure well

__all__ = ["IN_BROWSER", "SHORTEST_TIMING", "Background", "Condition", "Thread", "thread_time"]
