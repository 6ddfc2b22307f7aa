"""`sqlite:///path`: the default store. WAL with `synchronous=FULL`, so an append survives a power cut."""
