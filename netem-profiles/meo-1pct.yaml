description: MEO, 200 ms round trip, 1% loss each way
delay: 100ms
loss: 1%
