"""The public operators. Each is a definition over the graph, which `calling` plans and runs."""
