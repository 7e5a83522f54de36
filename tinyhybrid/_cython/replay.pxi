# Replay: a list of kernel calls is itself a kernel, so programs run without the GIL, and nest.

cdef extern from *:
    """
    static _Thread_local double next_signal_check;
    #define check_signals PyErr_CheckSignals
    #define in_pool_thread() (PyGILState_GetThisThreadState() == NULL)
    """
    double next_signal_check
    bint in_pool_thread() nogil
    int check_signals()  # leaves any exception set, for `Launch` to raise


cdef int interrupted() noexcept nogil:
    """Ten times a second, let Python look for Ctrl-C."""
    global next_signal_check
    cdef double now = seconds_now()
    if now < next_signal_check or in_pool_thread():
        return False
    next_signal_check = now + 0.1
    with gil:
        return check_signals() != 0


cdef int replay(char *const *bases, const i64 *code) noexcept nogil:
    """`code` is a count and whether Ctrl-C may stop it, then for each call: kernel, params, n,
    and n pairs (base, offset)."""
    cdef char *operands[MAX_OPERANDS]
    cdef i64 step, i, steps = code[0]
    cdef bint may_stop = code[1]
    cdef int status
    code += 2
    for step in range(steps):
        for i in range(code[2]):
            operands[i] = bases[code[3 + 2 * i]] + code[4 + 2 * i]
        status = (<Kernel><size_t>code[0])(operands, <const i64 *><size_t>code[1])
        if status != DONE:
            return status
        if may_stop and step % 4 == 0 and interrupted():
            return INTERRUPTED
        code += 3 + 2 * code[2]
    return DONE


REPLAY = <size_t>replay
