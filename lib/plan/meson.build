sources += files(
  'allocator.c',
  'binary.c',
  'coverage.c',
  'flow.c',
  'hazards.c',
  'placement.c',
  'plan_function.c',
  'planner.c',
  'seccomp_trial.c',
  'target.c',
  'target_command.c',
  'target_process.c',
)
