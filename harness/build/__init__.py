"""Gets the pinned sources and builds the daemon, for this host or as a Docker image."""
