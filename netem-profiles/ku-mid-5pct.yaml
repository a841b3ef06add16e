description: Ku-band LEO, the 60 to 120 ms latency tier, 5% loss
source: a study of CRYSTALS-Kyber for satellite-to-ground links, in World Journal of Advanced Research and Reviews, tables 2 and 4
assumptions: the middle of the tier; latency and loss hold for each direction
delay: 90ms
loss: 5%
