"""PyTorch modules as graphs of our operators.

`recording` runs a module's code on its `twins`. The `dispatcher` catches each operator, and looks
it up in the `table` of `rules`; the `ledger` turns writes in place into new values. `block` is
`gluon.from_torch`, with a `recipe` that keeps the graphs, and `views/` serves the widgets.
"""
