# Added to docker-compose.yml for cells with ipv6=yes; a host without IPv6 would refuse it.
x-peer: &peer
  sysctls:
    net.ipv6.conf.all.disable_ipv6: 0
    net.ipv6.conf.default.disable_ipv6: 0
    net.ipv6.ip6frag_high_thresh: 536870912

services:
  initiator: *peer
  responder: *peer
  link:
    sysctls:
      net.ipv6.conf.all.disable_ipv6: 0
      net.ipv6.conf.all.forwarding: 1
      net.ipv6.conf.default.disable_ipv6: 0
