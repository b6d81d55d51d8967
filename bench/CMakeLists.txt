find_package(benchmark REQUIRED)

# One program a file: each takes its own inputs on the command line.
file(GLOB benchmarks CONFIGURE_DEPENDS *.cpp)
add_custom_target(benchmarks)
foreach(source ${benchmarks})
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE aotscope_core benchmark::benchmark)
  add_dependencies(benchmarks ${name})
endforeach()
