"""The study file, and all the SQL that reads and writes it."""
