@cython.final
cdef class RepeatedUpdate:
    """As `Trainer.update`, for a step with the very same numbers as the one before.

    `facts` are triples (owner, attribute, value), which must all still hold.
    """
    cdef object optimizer, batch_size
    cdef list facts, leaves, indices
    cdef RepeatedCall call
    cdef tuple inputs

    def __init__(self, optimizer, batch_size, facts, leaves, indices, RepeatedCall call, inputs):
        self.optimizer, self.batch_size, self.facts = optimizer, batch_size, facts
        self.leaves, self.indices, self.call, self.inputs = leaves, indices, call, inputs
        if not all([type(leaf) is Leaf for leaf in leaves]):
            raise TypeError("only leaves get gradients")

    def run(self, batch_size):
        """Returns False, having done nothing, if anything differs."""
        if type(batch_size) is not type(self.batch_size) or batch_size != self.batch_size:
            return False
        for owner, name, value in self.facts:
            if getattr(owner, name, NotImplemented) is not value:
                return False
        for leaf in self.leaves:
            if get_slot(leaf, FRESH) is not True:
                return False
        if self.call.unrecorded(self.inputs) is None:
            return False
        cdef dict counts = self.optimizer._index_update_count
        most = self.optimizer.num_update
        for index in self.indices:
            count = counts[index] = counts[index] + 1
            most = max(most, count)
        self.optimizer.num_update = most
        for leaf in self.leaves:
            set_slot(leaf, FRESH, False)
        return True
