description: LEO link during a rain fade, 30% loss
source: Kwon and Yoon, "The 1-RTT Penalty", experiment 6
assumptions: the fade lasts for the whole handshake and hits both directions
delay: 5ms
loss: 30%
