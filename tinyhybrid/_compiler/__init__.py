"""From a traced graph to one native call.

`pipeline` lowers and optimises, `schedule` and `arena` give every value an address, `call`
runs the result and puts it on the tape, and `function` copes with shapes that change.
"""
