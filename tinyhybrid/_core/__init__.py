"""The engine. Nothing here knows about MXNet, files or notebooks.

Read in this order: `spec`, `tensor`, `node`, `op`, `apply`, `plan`, `trace`, `graph`. Then the
folders: `ops`, `autodiff`, `control`, `compiler`, `jit`, `transforms`. Each uses those before it.
"""
