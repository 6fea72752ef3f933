"""What a run hands back, and the ways to show it."""
