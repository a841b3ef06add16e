description: Space-air-ground topology T08, 3 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 70ms
rate: 25Mbit
loss: 1.5%
