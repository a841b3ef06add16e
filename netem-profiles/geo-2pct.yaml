description: GEO, 600 ms round trip, 2% loss each way
delay: 300ms
loss: 2%
