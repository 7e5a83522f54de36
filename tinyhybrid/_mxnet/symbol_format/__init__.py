"""Graphs as MXNet's `-symbol.json` files hold them: `read`, `write`, and what those need."""
