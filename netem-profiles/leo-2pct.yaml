description: LEO, 100 ms round trip, 2% loss each way
delay: 50ms
loss: 2%
