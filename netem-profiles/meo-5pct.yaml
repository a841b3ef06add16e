description: MEO, 200 ms round trip, 5% loss each way
delay: 100ms
loss: 5%
