description: Space-air-ground topology T11, 4 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 95ms
rate: 20Mbit
loss: 2.2%
