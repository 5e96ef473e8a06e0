"""Every file that users bring or take: tables and model files."""
