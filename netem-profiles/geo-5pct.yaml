description: GEO, 600 ms round trip, 5% loss each way
delay: 300ms
loss: 5%
