# The one key that only the agent has.
input: 0
ring: [rx0, rx1]
dedup: 1ms
