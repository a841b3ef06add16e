description: Space-air-ground topology T09, 4 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 100ms
rate: 18Mbit
loss: 2.5%
