description: LEO, 2% loss each way in bursts of 100 ms
source: an example, not a measurement
assumptions: all values
delay: 50ms
loss: 2%
burst: 100ms
