description: LEO, 100 ms round trip, 1% loss each way
delay: 50ms
loss: 1%
