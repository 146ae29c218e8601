"""Self-exciting event processes, and HARMLESS, which learns them from short histories."""
