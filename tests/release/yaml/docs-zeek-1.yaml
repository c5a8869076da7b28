groups:
  zeek:
    sensors: [tap:zeek0, tap:zeek1]
