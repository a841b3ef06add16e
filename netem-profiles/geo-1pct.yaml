description: GEO, 600 ms round trip, 1% loss each way
delay: 300ms
loss: 1%
