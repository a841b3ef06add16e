description: LEO through a middlebox that drops IP fragments
source: an example, not a measurement
assumptions: all values
delay: 50ms
ip_fragments: drop
