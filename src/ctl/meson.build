ctl_needs = [paths_dep, connection_dep, feed_socket_dep, savefile_dep, jansson, pcap, dependency('ncursesw')]
ctl_dep = declare_dependency(
  dependencies: ctl_needs,
  link_with: static_library('ctl',
    'client.c', 'commands.c', 'figure.c', 'reply.c', 'sample.c', 'status.c', 'table.c',
    'ports.c', 'spread.c', 'top.c', 'unseen.c', 'usage.c', 'views.c',
    'capture.c', 'history.c', 'history_report.c', 'history_search.c', 'history_view.c', 'moment.c',
    'connector.c', 'run_feed.c', 'run_guard.c', 'run_suricata.c', 'shunt_lines.c', 'shunt_pages.c',
    dependencies: ctl_needs))

programs += {'headgatectl': [files('../cmd/headgatectl.c'), [ctl_dep]]}
