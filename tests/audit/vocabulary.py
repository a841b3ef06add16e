"""What people write into swanctl.conf and strongswan.conf, slips included."""

PLUGINS = (
    "oqs ascon random nonce x509 constraints pubkey pkcs1 pkcs8 pem openssl kdf kernel-netlink "
    "socket-default vici"
)
AEAD = "aes128gcm16 aes256gcm16 aes256gcm aes192gcm12 aes256gcm64 aes128ccm8 chacha20poly1305"
CLASSIC = "aes aes128 aes256 aes192ctr camellia256 camellia128ctr 3des null"
INTEGRITY = "sha1 sha256 sha2_256 sha384 sha512 md5 sha1_160"
PRFS = "prfsha1 prfsha256 prfsha384 prfsha512"
GROUPS = "x25519 curve25519 x448 ecp256 ecp384 ecp521 ecp256bp ecp224 modp2048 modp1024s160"
KEMS = "mlkem512 mlkem768 mlkem768 mlkem1024"
ODD_KEYWORDS = (
    "none ke1_none ke2_none ke1_x25519 KE2_mlkem512 ke1_bikel1 kyber768 ke3_sntrup761 mlkem768 "
    "ascon128a aes256gmac sha256_96 serpent aesxcbc prfaescmac gost256 modpnull esn aes256 "
    "aes256gcm16 aes128ccm camellia128ccm camellia128ccm16 chacha20poly1305compat aes512 aesgcm16 "
    "ke8_mlkem768 ke1_aes128 ecp521bp modp2047 prfsha2_256 prfsha sha224 AES256 ml-kem-768 cast"
)
CONSTRAINTS = (
    "pubkey-sha256 pubkey-sha384 pubkey-sha256-sha384-sha512 pubkey-identity pubkey-sha1 rsa ecdsa "
    "rsa-2048 rsa-3072 rsa-2048-ecdsa-256 ecdsa-384 ecdsa-256-sha256 rsa-sha512 rsa/pss-sha256 "
    "rsa/pss-2048-sha384 ike:pubkey-sha384 ike:rsa/pss-sha512-rsa-sha256 ike:ed25519-identity "
    "ike:pubkey-identity-sha256 ike:ecdsa-sha512 ike:mldsa65 pubkey-mldsa44 rsa-identity "
    "ed25519 Pubkey mldsa65 cert"
)
# For each option: the values that people mean to write, and after a semicolon their slips.
FLAG = "yes,no,True,0,enabled;off,on,y"
TIME = "30s,4h,90 m,1D,0,3600,0x10;1.5h,1h30m,500ms,08h,never"
CONNECTION_OPTIONS = {
    **dict.fromkeys(("mobike", "encap", "send_certreq", "aggressive", "pull"), FLAG),
    **dict.fromkeys(("rekey_time", "reauth_time", "dpd_delay", "dpd_timeout"), TIME),
    "keyingtries": "1,2,0x1;%forever,1.0",
    "version": "2,0,02;ikev2",
    "fragmentation": "yes,no,accept,force,NO;true",
    "childless": "allow,prefer,force,never;yes",
    "send_cert": "always,never,ifasked,Always;yes",
    "unique": "never,no,replace,keep;yes",
    "ocsp": "both,request,reply,never;yes",
    "dscp": "000000,101110;46,EF",
    "if_id_in": "%unique,%unique-dir,7;%same",
    **dict.fromkeys(("fragment_size", "Proposals", "esp_proposals", "dpd_action"), ";1280"),
}
CHILD_OPTIONS = {
    **dict.fromkeys(("hostaccess", "copy_df", "icmp", "policies_fwd_out"), FLAG),
    **dict.fromkeys(("life_time", "inactivity"), TIME),
    **dict.fromkeys(("priority", "rekey_packets"), "1000,0x200,-1;1.0,three,09"),
    **dict.fromkeys(("dpd_action", "close_action"), "clear,trap,none|trap,Route;hold"),
    "mode": "tunnel,TUNNEL,transport,beet,iptfs;tun",
    "rekey_bytes": "1G,500 m,100000;1GB,1T",
    "mark_out": "0,%unique,0x2a/0xff,42/;%same",
    "set_mark_in": "%same,1/3;%unique",
    "tfc_padding": "0,mtu;MTU",
    "hw_offload": "no,auto;false",
    "copy_dscp": "out,yes;true",
    "per_cpu_sas": "no;off",
    "proposals": ";default",
}
DAEMON_OPTIONS = {
    **dict.fromkeys(
        ("accept_private_algs", "send_vendor_id", "rsa_pss", "cisco_flexvpn"), "yes;on"
    ),
    **dict.fromkeys(("hash_and_url", "reject_trusted_end_entity"), "yes;on"),
    **dict.fromkeys(("signature_authentication", "signature_authentication_constraints"), "no;off"),
    **dict.fromkeys(("multiple_authentication", "follow_redirects"), "no;off"),
    "prefer_configured_proposals": "no;off",
    "rdn_matching": "reordered,relaxed;loose",
    "fragment_size": "576,900,1400,1500,0;1k",
    "fragment_size_v4": "700;700 bytes",
    "fragment_size_v6": "1400;1400.0",
}
SECTIONS = [
    ("pools", {"addrs": "10.8.0.1-10.8.0.9", "dns": "10.0.0.1, fd00::1", "28672": "Welcome"}),
    ("pools", {"addrs": "fd08::/112", "split_include": "10.0.0.0/8"}),
    ("pools", {"addrs": "10.8.0.0/24", "dns": "10.0.0.1 10.0.0.2"}),
    ("pools", {"addrs": "10.8.0.0/24", "DNS": "10.0.0.1"}),
    ("pools", {"addrs": "10.8.0.0/24, fd08::/112"}),
    ("pools", {"dns": "10.0.0.1"}),
    ("authorities", {"cacert": "lost.pem"}),
    ("authorities", {"crl_uris": "file:///nowhere"}),
]
SUBNETS = [
    "10.{0}.0.0/16",
    "10.{0}.0.0/16, 10.{0}.1.0/24",
    "10.{0}.1.0/24, 10.{0}.2.0/24[tcp/443], fd00:{0}::/64",
    "10.{0}.1.1 - 10.{0}.1.9",
    "10.{0}.1.7/24[udp], 10.{0}.1.0/25[17/1000-2000]",
    "dynamic",
    "dynamic[icmp]",
]
BAD_SUBNETS = [
    "10.{0}.0.0/33",
    "10.{0}.0.0/16 10.9.0.0/16",
    "10.{0}.0/24",
    "lan{0}",
    "::/0[tcp/x1]",
]
IDENTITIES = [
    *["{}.pqike.test"] * 4,
    "@{}.pqike.test",
    "dns:{}.PQIKE.test",
    "{}@pqike.test",
    "O=Fleet, CN={}",
    "/O=Fleet/CN={}",
]
ODD_IDENTITIES = [
    "{}.pqike.example",
    "CN={}, O=Fleet",
    "CN={}",
    "o=fleet, cn={}",
    "keyid:{}",
    "{}é",
]
