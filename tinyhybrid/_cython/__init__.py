"""Native code. Cython (`native.pyx`) launches and replays; C (`kernels/`) has the vector loops."""
