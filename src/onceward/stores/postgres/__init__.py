"""`postgresql://`: a store for many workers on many hosts. Importing its modules imports psycopg."""
