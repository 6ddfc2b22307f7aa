"""`file:///folder`: a store of plain files. `docs/stores.md` describes the layout."""
