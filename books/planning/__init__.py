"""From what a request asks for to the segments and chapters of a job."""
