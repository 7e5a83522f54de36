"""What every view returns, and how it reaches a notebook or a page."""
