# Added to docker-compose.yml for cells with child_sa=yes, whose kernel-libipsec needs TUN.
services:
  initiator:
    devices: [/dev/net/tun]
  responder:
    devices: [/dev/net/tun]
