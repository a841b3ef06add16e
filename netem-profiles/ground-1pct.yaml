description: Terrestrial, no delay, 1% loss each way
delay: 0ms
loss: 1%
