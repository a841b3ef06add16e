import json

import pytest

from tests.support import pqike


def test_timings_and_what_follows_from_them(runtime):
    names = ["--kem=mlkem768", "--kem=x25519", "--sig=sphincs128f", "--sig=rsa2048pss"]
    names += ["--cipher=aes256gcm16", "--cipher=ascon128a", "--cipher=aes256-sha256"]
    done = pqike(
        "primitives",
        *names,
        "--fleet=600",
        "--validity=1min",
        f"--runtime={runtime}",
        "--format=json",
    )
    assert done.returncode == 0, done.stderr
    tables = json.loads(done.stdout)
    timed = [*tables["key_exchanges"], *tables["signatures"], *tables["ciphers"]]
    mean = {(row["algorithm"], row["operation"]): row["mean_us"] for row in timed}
    assert len(mean) == 2 * 3 + 2 * 3 + 3 * 2
    assert all(row["mean_low_us"] <= row["mean_us"] <= row["mean_high_us"] for row in timed)
    # CPU time, with factors of over 10 between them on any machine.
    assert (
        mean["sphincs128f", "sign"]
        > mean["sphincs128f", "verify"]
        > mean["aes256gcm16", "encrypt"]
        > 0
    )

    both_us = mean["sphincs128f", "sign"] + mean["sphincs128f", "verify"]
    load = tables["ca_load"][0]
    assert (load["algorithm"], load["renewals_per_s"]) == ("sphincs128f", 10)
    assert load["percent_of_a_core"] == pytest.approx(both_us / 1e6 * 10 * 100, rel=0.02)
    (packet,) = (row for row in tables["per_packet"] if row["algorithm"] == "sphincs128f")
    cipher_us = mean["aes256gcm16", "encrypt"] + mean["aes256gcm16", "decrypt"]
    assert packet["times_the_cipher"] == pytest.approx(both_us / cipher_us, rel=0.03)
    assert packet["added_bytes"] == 17088
