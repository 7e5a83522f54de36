"""A user's network as one graph with ids, and running it without changing it.

`capture` makes a `Model`: the `tracer` runs the code on `twins`, while the `recorder` writes down
its `nodes`. A `Run` then replays that graph, and keeps its `values`. `look` has the scopes in which
all this leaves no mark, with the help of `outside` and `chance`.
"""
