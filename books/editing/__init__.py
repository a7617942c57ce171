"""Does what the editor needs of a project: its script, auditions, checks, cast and sign-offs."""
