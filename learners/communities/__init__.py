"""Communities of a graph, in which a node may belong to several."""
