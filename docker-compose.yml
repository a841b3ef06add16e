# One lane: initiator -- link -- responder. `pqike bench` starts one project for each lane.
#
# The nodes get no Docker network. The link joins them with veth pairs of its own, so there is
# no route to the outside, no bridge on the host, and nothing between the peers but the link.
# images/compose/ has the additions for IPv6 and for a CHILD_SA.

x-node: &node
  image: ${PQIKE_IMAGE:?pqike sets this to the image that it built}
  network_mode: none
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  labels:
    pqike.run: ${PQIKE_RUN:?pqike sets this to the ID of the run}
  logging:
    driver: none
  # The agent, started by `docker exec`, holds the lock; a node without an agent ends itself.
  command: [sh, -c, "sleep 120; exec flock /tmp/agent.lock true"]
  stop_signal: SIGKILL

x-peer: &peer
  <<: *node
  # The link addresses a peer's network namespace by process ID.
  pid: service:link
  cap_add: [NET_ADMIN, NET_BIND_SERVICE]
  # So that concurrent handshakes do not spoil each other's IP reassembly.
  sysctls:
    net.ipv4.ipfrag_max_dist: 0
    net.ipv4.ipfrag_high_thresh: 536870912

services:
  initiator: *peer

  link:
    <<: *node
    # To open a peer's namespace it needs every capability that the peer has.
    cap_add: [NET_ADMIN, NET_BIND_SERVICE, NET_RAW]
    sysctls:
      net.ipv4.ip_forward: 1

  responder: *peer
