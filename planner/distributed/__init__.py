"""How operators split: plans for one part of the rows, and plans that combine their results."""
