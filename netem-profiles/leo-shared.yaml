description: LEO, with a 2 Mbit/s beam for a storm's terminals to share
source: an example, not a measurement
assumptions: all values; the queue holds 1.5 s of full packets
delay: 50ms
rate: 2Mbit
queue: 250
