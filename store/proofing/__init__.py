"""The queries of proofing and review: the stage, its results and reviewers' choices."""
