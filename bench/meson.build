# A project of its own: the peer shares no code with Syncline, and needs a SQLite that has the
# session extension, which Syncline does not.
project(
  'syncline-bench',
  'c',
  default_options: ['c_std=c17', 'warning_level=2', 'werror=true', 'buildtype=release'],
)

executable(
  'peer',
  files('database.c', 'peer.c', 'script.c'),
  c_args: ['-D_GNU_SOURCE', '-DSQLITE_ENABLE_SESSION', '-DSQLITE_ENABLE_PREUPDATE_HOOK'],
  dependencies: [dependency('glib-2.0', include_type: 'system'), dependency('sqlite3')],
)
