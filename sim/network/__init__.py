"""Road networks: reading them, generating them and routing over them."""
