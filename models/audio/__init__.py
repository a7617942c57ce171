"""Processes audio: stitching, mastering, encoding and subtitles."""
