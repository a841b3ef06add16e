description: Space-air-ground topology T01, 2 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 20ms
rate: 50Mbit
loss: 0.5%
