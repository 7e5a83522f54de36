"""Carries the alias into processes that `multiprocessing` spawns, which inherit only `sys.path`.

This folder is on that path only after `alias_mxnet()`.
"""

import sys

import tinyhybrid

del sys.modules[__name__]
tinyhybrid.alias_mxnet(force=True)
