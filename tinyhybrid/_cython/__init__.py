"""Native code. Cython (`native.pyx`) launches and replays; C (`kernels/`) holds the vector loops."""
