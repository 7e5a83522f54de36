"""Reverse-mode differentiation: one walk (`reverse`), used on the `tape` and on graphs."""
