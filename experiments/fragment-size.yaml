description: What the fragment size and the first timer cost two hybrid suites on LEO links
suites: [x25519+mlkem768/mldsa65, x25519+mlkem768/falcon512]
profiles: [leo-1pct, leo-5pct]
settings:
  fragment_size: [1280, 1480]
  retransmit_timeout: [1s, 4s]
