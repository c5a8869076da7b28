# The model, which the fuzzer shares.
conversation_dep = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: encrypted_dep,
  link_with: static_library('conversation', 'conversation.c', 'mirror.c', dependencies: encrypted_dep,
    include_directories: include_directories('..')))

unit_tests += {'encrypted': [files('test_follower.c'), [conversation_dep]]}
