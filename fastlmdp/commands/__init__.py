"""What the commands do and print. cli.py parses their arguments."""
