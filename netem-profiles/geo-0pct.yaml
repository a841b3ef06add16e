description: GEO, 600 ms round trip, no loss
delay: 300ms
loss: 0%
