"""The stages share these modules: the attempt, loaded models, and the writing of audio."""
