"""What is counted of each model: summaries, the bucket store and the delay triangle."""
