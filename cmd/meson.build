configuration = configuration_data()
configuration.set_quoted('PERF_LEAK_VERSION', meson.project_version())
configure_file(output: 'config.h', configuration: configuration)

perf_leak = executable(
  'perf-leak',
  'analyze.c',
  'command.c',
  'diff.c',
  'follow.c',
  'hunt.c',
  'hunt_report.c',
  'hunt_view.c',
  'main.c',
  'probe.c',
  'probe_options.c',
  'read_trace.c',
  'record.c',
  'record_status.c',
  'scan.c',
  'sample_options.c',
  'signals.c',
  'target_options.c',
  'watch.c',
  dependencies: core,
  install: true,
)
