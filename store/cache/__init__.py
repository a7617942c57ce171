"""What is addressed by its content, and the voices that name it."""
