# The man pages and completion come from a program that is linked with the command's own tables.
write_manual = executable('write_manual', 'completion.c', 'main.c', 'man_pages.c',
  include_directories: includes,
  link_with: [tools_archive, dump_archive],
  dependencies: tools_dependencies,
)

manual_files = ['heaptally', '_heaptally', 'libheaptally.7', 'heaptally.1']
manual_folders = [
  get_option('datadir') / 'bash-completion/completions',
  get_option('zsh_completion_dir'),
  get_option('mandir') / 'man7',
  get_option('mandir') / 'man1',
]
foreach line : fs.read('../commands/list.h').split('\n')
  if line.startswith('COMMAND(')
    manual_files += 'heaptally-@0@.1'.format(line.split('(')[1].split(')')[0].to_lower())
    manual_folders += get_option('mandir') / 'man1'
  endif
endforeach

custom_target('manual',
  input: 'completion.bash',
  output: manual_files,
  command: [write_manual, '@OUTDIR@', '@INPUT@'],
  install: true,
  install_dir: manual_folders,
)
