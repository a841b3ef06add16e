description: Space-air-ground topology T12, 5 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 150ms
rate: 12Mbit
loss: 3.5%
