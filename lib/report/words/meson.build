sources += files(
  'amounts.c',
  'headline.c',
  'stack_advice.c',
  'wording.c',
)
