cmake_minimum_required(VERSION 3.25)
project(aotscope VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "objdump, addr2line and pstack for managed code compiled to machine code")

option(AOTSCOPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(AOTSCOPE_BENCHMARKS "Build the micro-benchmarks" OFF)
option(AOTSCOPE_WERROR "Treat warnings as errors" OFF)
set(AOTSCOPE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Flags.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/cli/")
add_library(aotscope_core STATIC ${core_sources})
target_include_directories(aotscope_core PUBLIC src)
target_link_libraries(aotscope_core PUBLIC aotscope_flags aotscope_dependencies)

set(page src/views/report/page)
embed_text(aotscope_core page_html ${page}/page.html)
embed_text(aotscope_core page_style ${page}/theme.css ${page}/layout.css ${page}/treemap.css
           ${page}/listing.css)
embed_text(aotscope_core page_script ${page}/dom.js ${page}/data.js ${page}/styled.js
           ${page}/search.js ${page}/treemap.js ${page}/gutter.js ${page}/listing.js
           ${page}/views.js ${page}/main.js)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(aotscope ${cli_sources})
target_link_libraries(aotscope PRIVATE aotscope_core CLI11::CLI11)
set_source_files_properties(src/cli/parser.cpp PROPERTIES
                            COMPILE_DEFINITIONS AOTSCOPE_VERSION="${PROJECT_VERSION}")

if(AOTSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(AOTSCOPE_BENCHMARKS)
  add_subdirectory(bench)
endif()
