"""`w.monitor` and `w.train`: the training monitor."""
