description: Space-air-ground topology T02, 3 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 35ms
rate: 30Mbit
loss: 1.0%
