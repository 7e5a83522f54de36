"""`w.backward`: the backward stepper."""
