"""Reads a real strongSwan configuration, and says what it will do on a link."""
