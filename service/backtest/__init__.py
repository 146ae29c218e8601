"""Running the engine over a file, and scoring what it would have said."""
