"""Functions from functions to functions. They compose with each other, and with `jit`.

`derivatives` builds them all on one `vjp`. `vmap` is a pass over a graph, whose rules are in
`batching`. `checkpoint` is an operator that holds a graph. `staging` is what they share.
"""
