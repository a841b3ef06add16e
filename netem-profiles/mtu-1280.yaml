description: LEO with a path MTU of 1280, reported by ICMP
source: an example, not a measurement
assumptions: all values
delay: 50ms
mtu: 1280
