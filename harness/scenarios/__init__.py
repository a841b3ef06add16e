"""Life after the handshake. Each scenario is one module with a `SCENARIO`, run on a `Stage`."""
