# Added to docker-compose.yml for scenarios, so that one TCP connection teaches the next nothing.
x-peer: &peer
  sysctls:
    net.ipv4.tcp_no_metrics_save: 1

services:
  initiator: *peer
  responder: *peer
  link:
    # It must be on time even while a storm keeps both daemons busy.
    cpu_shares: 32768
