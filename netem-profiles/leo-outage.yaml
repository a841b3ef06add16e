description: LEO, with an outage of 5 s each minute
source: an example, not a measurement
assumptions: all values
delay: 50ms
period: 60s
timeline:
  - {at: 0s, lasts: 5s, loss: 100%}
