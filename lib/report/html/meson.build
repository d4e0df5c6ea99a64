page = files(
  'page/chart.js',
  'page/flame.js',
  'page/main.js',
  'page/model.js',
  'page/report.css',
  'page/report.html',
  'page/scatter.js',
  'page/sites.js',
  'page/timeline.js',
)
sources += custom_target(
  input: page,
  output: 'page_files.c',
  command: [embed, 'page_files', '@OUTPUT@', '@INPUT@'],
)

sources += files(
  'html.c',
  'page_data.c',
  'page_json.c',
  'page_sites.c',
  'thinning.c',
)
