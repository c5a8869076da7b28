"""Ports for jumbo frames."""

from .bench import Lab
from .cluster import Cluster
from .network import Cable


def jumbo_port(cable: Cable) -> str:
    """A frame must fit headgate's jumbo buffers, and the driver needs blocks that frames fill exactly."""
    return f"net_af_packet_{cable.far},iface={cable.far},framesz=10240,blocksz=61440,framecnt=1536"


class JumboCluster(Cluster):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab, mtu=9000)

    def _port(self, cable: Cable) -> str:
        return jumbo_port(cable)
