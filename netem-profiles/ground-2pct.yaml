description: Terrestrial, no delay, 2% loss each way
delay: 0ms
loss: 2%
