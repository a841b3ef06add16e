description: MEO, 200 ms round trip, 2% loss each way
delay: 100ms
loss: 2%
