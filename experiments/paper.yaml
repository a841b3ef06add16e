# The paper prints the loss of both directions together, and the delay of each:
# its "100 ms, 2%" is "delay 100ms loss 1%" here. docs/paper.md has the evidence.
description: The grid of Mutlugun, Hanna and Akkaya, under the conditions of their raw data
suites:
  - x25519/ed25519
  - x25519/ecdsa384
  - x25519/rsa2048
  - x25519/dilithium2
  - x25519/dilithium3
  - x25519/dilithium5
  - x25519/falcon512
  - x25519/falcon1024
  - x25519+kyber512/rsa2048
  - x25519+kyber768/rsa2048
  - x25519+kyber1024/rsa2048
  - x25519+kyber1024/falcon1024
  - x25519+kyber1024/dilithium5
netem:
  - delay 0ms loss 0%
  - delay 0ms loss 0.5%
  - delay 0ms loss 1%
  - delay 0ms loss 2.5%
  - delay 100ms loss 0%
  - delay 100ms loss 0.5%
  - delay 100ms loss 1%
  - delay 100ms loss 2.5%
  - delay 200ms loss 0%
  - delay 200ms loss 0.5%
  - delay 200ms loss 1%
  - delay 200ms loss 2.5%
settings:
  virtual_ip: yes
n: 500
