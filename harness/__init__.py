"""Code that runs things: command line, builds, runtimes, nodes, pacing and records."""
