"""Text, SVG and charts. Nothing here knows about networks."""
