"""A workspace and how its stages are declared, stamped, run and recorded."""
