"""Code that only computes. It never imports the harness."""
