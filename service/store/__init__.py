"""The store: SQLite or PostgreSQL, written in single file and followed by every process."""
