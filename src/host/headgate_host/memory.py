"""How many hugepages a plan needs on each node."""

from collections import Counter
from math import ceil

from .errors import Refusal
from .plan import Plan, Request
from .topology import BROADCOM, MELLANOX, Nic, Topology

# The most buffers that headgate takes by default, and what each receive queue adds to that.
DEFAULT_BUFFERS = 131072
QUEUE_BUFFERS = 4096
JUMBO_BYTES = 10240 + 384
# For every eight buffers there is a jumbo one.
BUFFER_BYTES = 2560 + JUMBO_BYTES // 8
# Their cards receive every frame in a jumbo buffer, which --buffers does not count.
JUMBO_VENDORS = (BROADCOM, MELLANOX)
# Twice the table itself, for several workers' margins, shunting and groups with rules.
FLOW_BYTES = 160
RULE_MEGABYTES = {"daemon": 1024, "agent": 64}
# Rings, descriptors, DPDK's own tables, and what readers allocate.
BASE_MEGABYTES = 128
# What a forwarding lcore may hold: in its cache and rings, as fragments, for order and for sending.
LCORE_MEGABYTES = 64
# What a primary keeps free on its first input's node, so that a stopped reader holds up no reload.
SPARE_MEGABYTES = 32

# Large pages save TLB and IOMMU misses, but round a small machine's memory away.
GIGABYTE_PAGES_FROM_MEGABYTES = 15 << 10
LARGEST_SHARE = 0.75


def page_megabytes(topology: Topology) -> int:
    nodes = [topology.nodes[core.node] for core in topology.cores]
    roomy = all(node.gigabyte_pages and node.megabytes >= GIGABYTE_PAGES_FROM_MEGABYTES for node in nodes)
    return 1024 if roomy else 2


def megabytes_by_node(
    topology: Topology,
    request: Request,
    inputs: list[Nic],
    other_nodes: set[int],
    forwarding_nodes: list[int],
) -> list[int]:
    """In whole pages. forwarding_nodes has an entry for each forwarding lcore."""
    input_nodes = {nic.node for nic in inputs}
    need = dict.fromkeys(input_nodes | other_nodes | set(forwarding_nodes), float(BASE_MEGABYTES))
    queues_each = 1 if request.role == "agent" else len(forwarding_nodes)
    queues = len(inputs) * queues_each
    jumbo_queues = sum(nic.vendor in JUMBO_VENDORS for nic in inputs) * queues_each
    for node in input_nodes:
        need[node] += jumbo_queues * QUEUE_BUFFERS * JUMBO_BYTES / 2**20
        need[node] += (request.buffers or DEFAULT_BUFFERS + queues * QUEUE_BUFFERS) * BUFFER_BYTES / 2**20
        need[node] += len(forwarding_nodes) * LCORE_MEGABYTES
    need[inputs[0].node] += SPARE_MEGABYTES
    page = page_megabytes(topology)
    return [ceil(need.get(node, 0) / page) * page for node in range(max(need) + 1)]


def rule_megabytes(request: Request) -> int:
    """During a reload the old rules and the new ones are both in memory."""
    return 2 * (request.rule_memory or RULE_MEGABYTES[request.role])


def total_megabytes(plans: list[Plan]) -> Counter[int]:
    return sum((Counter(dict(enumerate(plan.megabytes))) for plan in plans), Counter())


def refuse_overcommit(topology: Topology, plans: list[Plan]) -> None:
    """Connections count only if --flows is given. Otherwise headgate fits them to the memory."""
    flows = sum(int(str(plan.settings.get("flows", 0))) for plan in plans)
    ordinary = (flows * FLOW_BYTES >> 20) + sum(plan.rule_megabytes for plan in plans)
    hugepages = total_megabytes(plans)
    for node, reserved in hugepages.items():
        megabytes = reserved + ordinary * reserved // hugepages.total()
        present = topology.nodes[node].megabytes
        if megabytes > LARGEST_SHARE * present:
            raise Refusal(
                f"node {node}: {megabytes} MB of hugepages, rules and connections would leave too little "
                f"of its {present} MB; lower --rule-memory, --buffers or --flows"
            )
