"""Where traffic goes when roads close or open."""

from service.whatif.reading import load_network

__all__ = ["load_network"]
