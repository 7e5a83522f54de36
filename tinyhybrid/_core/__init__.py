"""Tensors, operators and graphs. Nothing here knows about MXNet.

Read in this order: `spec`, `tensor`, `node`, `op`, `apply`, `trace`, `graph`.
"""
