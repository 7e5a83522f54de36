add_languages('c', 'cython', native: false)
compiler = meson.get_compiler('c')
if compiler.get_id() == 'msvc'
  error('MSVC has no vector extensions, so the kernels need Clang or GCC.')
endif

# Every kernel is compiled once per instruction set, and `dispatch.c` chooses at run time.
kernels = files(
  'kernels/attention.c',
  'kernels/batch_norm.c',
  'kernels/conv.c',
  'kernels/conv_channels.c',
  'kernels/conv_depthwise.c',
  'kernels/conv_filters.c',
  'kernels/conv_flipped.c',
  'kernels/conv_lanes.c',
  'kernels/control.c',
  'kernels/copy.c',
  'kernels/epilogue.c',
  'kernels/fused.c',
  'kernels/gemm.c',
  'kernels/gemm_narrow.c',
  'kernels/gemm_panels.c',
  'kernels/index.c',
  'kernels/layer_norm.c',
  'kernels/patches.c',
  'kernels/pool.c',
  'kernels/pool_2x2.c',
  'kernels/random.c',
  'kernels/reduce.c',
  'kernels/rms_norm.c',
  'kernels/shape.c',
  'kernels/softmax.c',
  'kernels/steps_float.c',
  'kernels/steps_other.c',
  'kernels/tasks.c',
  'kernels/transpose.c',
  'kernels/winograd.c',
  'kernels/winograd_outliers.c',
  'kernels/winograd_tiles.c',
  'kernels/winograd_weight_grad.c',
)

levels = {'baseline': ['-DLEVEL=0']}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mprfchw']
  if host_machine.system() == 'windows' and compiler.get_id() == 'gcc'
    avx2 += '-Wa,-muse-unaligned-vector-move'  # it does not align the stack for wide vectors
  endif
  levels += {
    'avx2': ['-DLEVEL=1'] + avx2,
    'avx512': ['-DLEVEL=2', '-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl'] + avx2,
  }
endif

builds = []
foreach name, flags : levels
  builds += static_library(
    name,
    kernels,
    c_args: flags + ['-ffp-contract=fast', '-fno-math-errno'],
    gnu_symbol_visibility: 'hidden',
    override_options: ['c_std=gnu11'],
    pic: true,
  )
endforeach

numpy_headers = meson.get_external_property('numpy_headers', '')  # from a cross file
if numpy_headers == ''
  ask = 'import numpy; print(numpy.get_include())'
  numpy_headers = run_command(py, '-c', ask, check: true).stdout().strip()
endif
threads = host_machine.system() == 'emscripten' ? [] : dependency('threads')
py.extension_module(
  'native',
  ['native.pyx', 'dispatch.c', 'threads.c'],
  c_args: ['-I' + numpy_headers, '-DNPY_NO_DEPRECATED_API=NPY_1_22_API_VERSION'],
  override_options: ['c_std=gnu11'],
  link_whole: builds,
  dependencies: [threads, compiler.find_library('m', required: false)],
  install: true,
  subdir: 'tinyhybrid/_cython',
)

# The engine's hottest modules are compiled as they are: see `engine.py`.
engine = [
  '_core/state',
  '_core/tensor',
  '_core/tree',
  '_core/node',
  '_core/plan',
  '_core/apply',
  '_core/autodiff/reverse',
  '_core/autodiff/tape',
  '_core/compiler/call',
  '_core/jit/guards',
  '_core/jit/cache',
  '_mxnet/frontend/handle',
]
fs = import('fs')
sources = []
types = []
foreach module : engine
  sources += files('..' / module + '.py')
  types += files('..' / module + '.pxd')
endforeach
foreach module : engine
  translated = custom_target(
    input: '..' / module + '.py',
    output: fs.name(module) + '.c',
    depend_files: types,
    command: [
      py, '-m', 'cython', '-3', '-X', 'annotation_typing=False,nonecheck=True',
      '--working', meson.project_source_root(), 'tinyhybrid' / module + '.py',
      '-o', meson.current_build_dir() / fs.name(module) + '.c',
    ],
  )
  py.extension_module(
    fs.name(module),
    translated,
    c_args: ['-DNDEBUG', compiler.get_supported_arguments('-fno-plt')],  # for quicker calls
    override_options: ['optimization=2'],
    install: true,
    subdir: 'tinyhybrid' / fs.parent(module),
  )
endforeach
custom_target(
  output: 'engine' + meson.get_external_property('suffix', py.get_variable('EXT_SUFFIX')) + '.txt',
  depend_files: sources + types,
  command: [py, '-I', files('engine.py'), '@OUTPUT@', engine],
  install: true,
  install_dir: package / '_cython',
)
