filter_needs = [packet_dep, dpdk, pcap]
filter_dep = declare_dependency(
  dependencies: filter_needs,
  link_with: static_library('filter',
    'classbench.c', 'lines.c', 'lists.c', 'notices.c', 'rule.c', 'rules.c', 'syntax.c',
    'candidates.c',
    'acl.c', 'compile.c', 'heap.c', 'list_groups.c', 'lookup.c', 'match.c', 'ranges.c', 'shapes.c', 'table.c',
    dependencies: filter_needs))
