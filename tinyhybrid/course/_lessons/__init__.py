"""One module of checks for each lesson: "arrays.standardise" is `standardise` in `arrays.py`."""
