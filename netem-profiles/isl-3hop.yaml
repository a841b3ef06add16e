description: Three inter-satellite hops, 30 ms round trip
source: Kwon and Yoon, "The 1-RTT Penalty", experiment 5
assumptions: each hop has the 1 Gbit/s of the paper's baseline link
hops:
  - {delay: 5ms, rate: 1Gbit}
  - {delay: 5ms, rate: 1Gbit}
  - {delay: 5ms, rate: 1Gbit}
