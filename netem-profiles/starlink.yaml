description: Starlink, 50 ms round trip, with a spike every 15 s
source: Geoff Huston (APNIC), "A transport protocol's view of Starlink", 2024
assumptions: >-
  delay and spikes are shared equally between the directions; the loss is the top of the reported
  1 to 2% of round trips; a spike adds 40 ms, the middle of the reported range, and lasts 150 ms
delay: 25ms
loss: 1%
period: 15s
timeline:
  - {at: 0s, lasts: 150ms, delay: 45ms}
