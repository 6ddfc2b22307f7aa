"""The rules, stated plainly. Nothing here is shared with the kernel. Start at README.md."""
