project(
  'tinyhybrid',
  'c',
  'cython',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)
subdir('tinyhybrid/_cython')

package = py.get_install_dir() / 'tinyhybrid'
install_subdir('tinyhybrid', install_dir: py.get_install_dir())
install_subdir('widgets', install_dir: package / 'widgets' / 'static', strip_directory: true)
