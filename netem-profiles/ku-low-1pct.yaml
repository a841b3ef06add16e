description: Ku-band LEO, the 30 to 60 ms latency tier, 1% loss
source: a study of CRYSTALS-Kyber for satellite-to-ground links, in World Journal of Advanced Research and Reviews, tables 2 and 4
assumptions: the middle of the tier; latency and loss hold for each direction
delay: 45ms
loss: 1%
