description: MEO, 200 ms round trip, no loss
delay: 100ms
loss: 0%
