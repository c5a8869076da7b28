"""Web traffic in which a sensor finds an alert only if it sees both directions of a connection."""

from . import frames

RULES = """\
alert http any any -> any any (msg:"asks for passwords"; flow:established,to_server; \
http.uri; content:"/etc/passwd"; flowbits:set,asked; flowbits:noalert; sid:1;)
alert http any any -> any any (msg:"Password file sent on request"; flow:established,to_client; \
flowbits:isset,asked; file.data; content:"root:x:0:0:"; sid:2;)
"""


def leaks(count: int) -> list[list[bytes]]:
    """Connections that raise one alert each, across the end of a full-size frame.

    Some are IPv6, and in some the two directions carry different VLAN tags.
    """
    request = b"GET /etc/passwd HTTP/1.1\r\nHost: example.org\r\n\r\n"
    header = b"HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n"
    body = (b"#" * (frames.SEGMENT - len(header) - 5) + b"root:x:0:0:").ljust(3000, b"#")
    tags = [((), ()), ((10,), (20,)), ((), (30,)), ((40, 41), (42,))]
    connections = []
    for number in range(count):
        client, server = frames.hosts(number)
        if number % 5 == 0:
            client, server = f"fd00::{client}", f"fd00::{server}"
        vlans = tags[number % len(tags)]
        connections.append(
            frames.conversation(client, server, 20000 + number, 80, request, header + body, vlans)
        )
    return connections
