description: Space-air-ground topology T05, 3 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 90ms
rate: 15Mbit
loss: 2.5%
