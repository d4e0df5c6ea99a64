project(
  'perf-leak',
  'c',
  version: '0.1.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wshadow',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c',
)

libraries = [cc.find_library('m', static: false), cc.find_library('iberty'), dependency('threads')]
libraries += dependency('libtracefs', version: '>= 1.4', include_type: 'system')
foreach name : ['libtraceevent', 'libdw', 'libelf', 'jansson', 'libzstd', 'zlib', 'liblzma', 'capstone', 'libbpf']
  libraries += dependency(name, include_type: 'system')
endforeach
# Only its header: the library is loaded when it is needed.
cc.has_header('elfutils/debuginfod.h', required: true)

subdir('probes')
subdir('lib')
subdir('cmd')
subdir('docs')
subdir('tests')
