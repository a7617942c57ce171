"""Times Rhapsode and the tools that it replaces, in turn, on the same text and the same cores."""
