simulation = executable(
  'simulation',
  files(
    'application.c',
    'disk.c',
    'ledger.c',
    'main.c',
    'network.c',
    'oracle.c',
    'rows.c',
    'runner.c',
    'scenario.c',
    'schema.c',
    'secrets.c',
    'statements.c',
    'story.c',
    'world.c',
  ),
  dependencies: libsyncline,
)

foreach kind : ['whole', 'territories', 'tiers']
  test(
    'simulation-' + kind,
    simulation,
    args: ['--kind', kind, '--seeds', '15'],
    suite: 'simulation',
    timeout: 600,
  )
endforeach
