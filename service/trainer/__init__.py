"""The leader's second process, which judges, repairs and retrains behind the stream."""
