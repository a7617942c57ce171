"""What the stages share: the attempt, loaded models, and the writing of audio."""
