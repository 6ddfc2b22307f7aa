"""Where logs are kept: the only code that touches a disk."""
