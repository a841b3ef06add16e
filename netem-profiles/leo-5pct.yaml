description: LEO, 100 ms round trip, 5% loss each way
delay: 50ms
loss: 5%
