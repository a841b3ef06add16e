# The names in the chains that the bench issues. The setting `chain` gives the schemes.
# Names and serial lengths are fixed so that message sizes can be predicted.
root:
  subject: C=XX, O=pqike, CN=pqike Root CA
  serial: "0100000000000001"
intermediate:
  subject: C=XX, O=pqike, CN=pqike Intermediate CA {level}
  serial: "010000000000001{level}"
initiator:
  subject: C=XX, O=pqike, CN=initiator.pqike.test
  san: initiator.pqike.test
  serial: "0100000000000002"
responder:
  subject: C=XX, O=pqike, CN=responder.pqike.test
  san: responder.pqike.test
  serial: "0100000000000003"
