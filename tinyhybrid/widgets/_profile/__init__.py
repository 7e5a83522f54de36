"""`w.profile`: eager and hybridized time."""
