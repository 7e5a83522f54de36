@cython.final
cdef class Scope:
    """As `_core.state.Scope`. Ctrl-C cannot cut native code short, so this needs no tricks."""
    cdef object settings
    cdef dict changes
    cdef list outer

    def __cinit__(self, settings, dict changes):
        self.settings, self.changes, self.outer = settings, changes, []

    def __enter__(self):
        self.outer.append({name: getattr(self.settings, name) for name in self.changes})
        (<dict?>self.settings.__dict__).update(self.changes)

    def __exit__(self, kind, error, traceback):
        (<dict?>self.settings.__dict__).update(self.outer.pop())
