description: Terrestrial, no delay, 5% loss each way
delay: 0ms
loss: 5%
