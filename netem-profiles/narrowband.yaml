description: A narrowband satellite channel, 88 kbit/s
source: an example, not a measurement
assumptions: all values
delay: 200ms
rate: 88kbit
