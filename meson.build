project(
  'tinyhybrid',
  'c',
  'cython',
  meson_version: '>=1.3',
  default_options: ['c_std=gnu11', 'buildtype=release'],
)

py = import('python').find_installation(pure: false)
subdir('tinyhybrid/_cython')

# What running Python, or building in place, leaves in a checkout does not belong in a wheel.
leftovers = run_command(
  py,
  '-c',
  '''from pathlib import Path
for pattern in ("__pycache__", "*.so", "*.pyd"):
    for path in Path("tinyhybrid").rglob(pattern):
        print(Path(*path.parts[1:]).as_posix())''',
  check: true,
).stdout().split()

package = py.get_install_dir() / 'tinyhybrid'
install_subdir(
  'tinyhybrid',
  install_dir: py.get_install_dir(),
  exclude_directories: leftovers,
  exclude_files: leftovers,
)
install_subdir('widgets', install_dir: package / 'widgets' / 'static', strip_directory: true)
install_subdir(
  'notebooks',
  install_dir: package / 'course',
  exclude_directories: ['.ipynb_checkpoints'],
)
