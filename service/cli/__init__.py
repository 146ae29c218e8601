"""The `roadcast` command."""
