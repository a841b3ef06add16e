description: LEO, 100 ms round trip, no loss
delay: 50ms
loss: 0%
