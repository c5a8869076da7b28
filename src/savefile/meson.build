savefile_needs = [base_dep, pcap.partial_dependency(compile_args: true)]
savefile_dep = declare_dependency(
  dependencies: savefile_needs,
  link_with: static_library('savefile', 'output.c', dependencies: savefile_needs))
