if not cmocka.found()
  subdir_done()
endif
if get_option('fuzz') and '-fsanitize=fuzzer-no-link' not in get_option('c_args')
  error('the fuzzers need clang and its flags; set up a new folder with --native-file tests/fuzz/clang.ini')
endif

fuzz_needs = [control_dep, conversation_dep, harness_dep, reader_programs_dep, feed_reader_dep]
fuzz_support = static_library('fuzz', 'confine.c', 'fuzz.c', 'service.c', 'steps.c',
  '../unit/filter/fixture.c', dependencies: fuzz_needs)
fuzz_wraps = ['-Wl,--wrap=hg_read_lines', '-Wl,--wrap=hg_document_load']
fuzz_seeder = executable('fuzz_seeder', 'seeder.c', dependencies: fuzz_needs)
fuzz_seeds = custom_target(output: 'seeds', command: [fuzz_seeder, '@OUTPUT@'])

fuzzers = []
foreach name, wraps : {'frames': [], 'wire': [], 'rules': [], 'options': [], 'feed': [], 'encrypted': [],
                       'control': ['-Wl,--wrap=hg_client_detach', '-Wl,--wrap=hg_client_reply',
                                   '-Wl,--wrap=hg_client_socket']}
  if get_option('fuzz')
    fuzzers += executable('fuzz_' + name, name + '.c', link_with: fuzz_support, dependencies: fuzz_needs,
      link_args: [fuzz_wraps, wraps, '-fsanitize=fuzzer'])
  else
    replay = executable('replay_' + name, name + '.c', 'replay.c', link_with: fuzz_support,
      dependencies: fuzz_needs, link_args: [fuzz_wraps, wraps])
    folders = []
    if name in ['control', 'encrypted', 'feed', 'options', 'rules']
      folders += meson.current_source_dir() / 'inputs' / name
    endif
    if name in ['frames', 'wire']
      folders += fuzz_seeds.full_path() / name
    endif
    test('replay_' + name, replay, depends: fuzz_seeds, timeout: 300, args: folders)
  endif
endforeach
alias_target('fuzzers', fuzz_seeds, fuzzers)
