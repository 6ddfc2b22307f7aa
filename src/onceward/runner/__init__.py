"""The shells that drive the kernel's steps against a store and call the host."""
