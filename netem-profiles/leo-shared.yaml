description: LEO, with a 10 Mbit/s beam for a storm's terminals to share
source: an example, not a measurement
assumptions: all values; the queue holds 300 ms of full packets
delay: 50ms
rate: 10Mbit
queue: 250
