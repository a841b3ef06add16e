description: Ku-band LEO, the 120 to 180 ms latency tier, 1% loss
source: a study of CRYSTALS-Kyber for satellite-to-ground links, in World Journal of Advanced Research and Reviews, tables 2 and 4
assumptions: the middle of the tier; latency and loss hold for each direction
delay: 150ms
loss: 1%
