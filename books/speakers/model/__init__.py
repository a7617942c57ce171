"""The fitted model that weighs the evidence for each speaker of each turn."""
