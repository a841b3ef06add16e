description: LEO, with the initiator behind a NAT
source: an example, not a measurement
assumptions: all values
delay: 50ms
nat: yes
