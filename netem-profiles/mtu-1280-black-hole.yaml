description: LEO with a path MTU of 1280, and ICMP filtered
source: an example, not a measurement
assumptions: all values
delay: 50ms
mtu: 1280
too_big: black-hole
