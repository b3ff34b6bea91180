"""What people state in files and options: tables, threats, and how to load their models."""
