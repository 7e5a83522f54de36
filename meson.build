project('tinyhybrid', meson_version: '>=1.3', default_options: ['buildtype=release'])

py = import('python').find_installation(pure: not get_option('native'))
package = py.get_install_dir() / 'tinyhybrid'
if get_option('native')
  subdir('tinyhybrid/_cython')
elif get_option('failure_log') != ''
  install_data(get_option('failure_log'), install_dir: package / '_cython')
endif

# What running Python or a lesson, or building in place, leaves in a checkout stays out of a wheel.
find_leftovers = '''import sys
from pathlib import Path
folder = Path(sys.argv[1])
patterns = ("__pycache__", ".*", "*~", "*.so", "*.pyd", "engine.*.txt", "*.log", "*.orig")
for path in folder.rglob("*"):
    is_lesson = path.suffix == ".ipynb" and not path.name.startswith("Untitled")
    if any(map(path.match, patterns)) or (folder.name == "notebooks" and not is_lesson):
        print(path.relative_to(folder).as_posix())'''
places = {
  'tinyhybrid': package,
  'widgets': package / 'widgets' / 'static',
  'notebooks': package / 'course' / 'notebooks',
}
foreach folder, place : places
  leftovers = run_command(py, '-c', find_leftovers, folder, check: true).stdout().splitlines()
  install_subdir(
    folder,
    install_dir: place,
    strip_directory: true,
    exclude_directories: leftovers,
    exclude_files: leftovers,
  )
endforeach
