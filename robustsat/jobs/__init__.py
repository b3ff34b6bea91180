"""Audits of a table in a file, which can be stopped and taken up again."""
