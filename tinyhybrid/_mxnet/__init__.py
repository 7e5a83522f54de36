"""MXNet's surface. It translates into the engine's terms, and leaves the work to the engine.

`operators` are MXNet's, as composites. `frontend` has the arrays that users hold, `symbol` the
graphs that they build by hand, and `symbol_format` the files of those.
"""
