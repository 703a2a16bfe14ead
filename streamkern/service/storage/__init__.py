"""The SQLite database: a journal of recent commits, and the history of each stream in chunks."""
