"""Learning algorithms: arrays in, arrays out."""
