"""`w.attention`: where each token looks, and what the model makes of it."""
