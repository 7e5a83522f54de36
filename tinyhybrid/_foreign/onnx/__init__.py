"""ONNX files, in and out. Importing anything in here needs the `onnx` package.

In: `files` reads a model, `program` checks its graph, `weights` finds what learns, and `block` has
`interpreter` apply one of the `rules` for each node. Out: see `writing`.
"""
