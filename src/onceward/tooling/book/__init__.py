"""The rule book: the model, its witnesses and a real check, as a site or as Markdown."""
