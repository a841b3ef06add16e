"""A lane, initiator -- link -- responder: its runtimes, wiring and configuration."""
