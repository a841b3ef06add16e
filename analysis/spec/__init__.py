"""What can be measured: algorithms, suites, link profiles, settings and their crossing."""
