"""`serve`: finds an agent's runs that can go on, and runs them."""
