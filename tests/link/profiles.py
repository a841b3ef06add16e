"""Profiles that between them have every impairment."""

FOR_NETEM_TOO = {
    "uneven": "uplink: {delay: 60ms, jitter: 20ms, loss: 8%}\ndownlink: {delay: 30ms, corrupt: 5%}",
    "bursts": "delay: 20ms\nloss: 10%\nburst: 5 packets",
    "disorder": "delay: 60ms\nuplink: {reorder: 10%}\ndownlink: {duplicate: 40%, loss: 20%}",
    "echoes": "delay: 5ms\nloss: 20%\nduplicate: 50%\nmtu: 9000\n"
    "uplink: {burst: 4}\ndownlink: {corrupt: 9%}",
    "rate": "delay: 20ms\nuplink: {rate: 500kbit}\ndownlink: {rate: 2Mbit, loss: 3%}",
}
FOR_THE_FORWARDER = {
    "clean": "delay: 10ms",
    "fades": "loss: 10%\nburst: 50ms\nnat: yes\nip_fragments: drop",
    "queue": "rate: 2Mbit\nqueue: 20\nmtu: 1280\ndownlink: {too_big: black-hole}",
    "hops": "hops:\n- {delay: 5ms, loss: 2%}\n- {delay: 20ms, rate: 5Mbit, uplink: {loss: 5%}}",
    "timeline": "delay: 10ms\nperiod: 10s\ntimeline:\n- {at: 1s, lasts: 2s, loss: 100%}\n"
    "- {at: 5s, lasts: 4s, delay: 50ms}",
}


def write(folder, profiles):
    for name, text in profiles.items():
        (folder / f"{name}.yaml").write_text(text)
    return [folder / f"{name}.yaml" for name in profiles]
