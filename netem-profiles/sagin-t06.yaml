description: Space-air-ground topology T06, 4 hops
source: the paper "PQ-NTOR in Space-Air-Ground Integrated Networks", table 7
assumptions: its values are end to end and hold for each direction
delay: 120ms
rate: 10Mbit
loss: 3.0%
