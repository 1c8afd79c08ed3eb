"""What was understood of a file, and the commands that suit it."""
