"""Saving and loading, under the names that `mx.npx` gives them."""

from .._frontend import files

save, savez, load = files.numpy_save, files.numpy_savez, files.numpy_load
