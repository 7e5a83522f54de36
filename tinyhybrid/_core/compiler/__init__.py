"""From a traced graph to one native call.

`pipeline` lowers it and lists the passes, `schedule` and `arena` give every value an address, and
`call` runs the result and puts it on the tape.
"""
