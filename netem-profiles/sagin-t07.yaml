description: Space-air-ground topology T07, 4 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 80ms
rate: 20Mbit
loss: 2.0%
