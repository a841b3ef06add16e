description: Terrestrial, no delay, no loss
delay: 0ms
loss: 0%
