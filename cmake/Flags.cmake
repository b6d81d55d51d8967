include(CheckLinkerFlag)
include(CheckPIESupported)
check_pie_supported(LANGUAGES CXX)

add_library(aotscope_flags INTERFACE)
target_compile_options(aotscope_flags INTERFACE
  -Wall -Wextra -Wshadow -Wimplicit-fallthrough -Wno-missing-field-initializers
  $<$<BOOL:${AOTSCOPE_WERROR}>:-Werror>
  -ffunction-sections -fdata-sections)
# Clang 19 warns of a deprecated call inside libstdc++ 12's own stable_sort.
target_compile_options(aotscope_flags INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
target_link_options(aotscope_flags INTERFACE LINKER:--gc-sections LINKER:--as-needed)

if(AOTSCOPE_SANITIZE)
  target_compile_options(aotscope_flags INTERFACE
    -fsanitize=${AOTSCOPE_SANITIZE} -fno-sanitize-recover=all -fno-sanitize=vptr)
  target_compile_definitions(aotscope_flags INTERFACE _GLIBCXX_ASSERTIONS)
  target_link_options(aotscope_flags INTERFACE -fsanitize=${AOTSCOPE_SANITIZE})
else()
  target_link_options(aotscope_flags INTERFACE -static-libstdc++ -static-libgcc)
  check_linker_flag(CXX LINKER:-z,pack-relative-relocs AOTSCOPE_HAS_RELR)
  if(AOTSCOPE_HAS_RELR)
    target_link_options(aotscope_flags INTERFACE LINKER:-z,pack-relative-relocs)
  endif()
endif()

find_program(AOTSCOPE_CCACHE ccache)
if(AOTSCOPE_CCACHE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${AOTSCOPE_CCACHE})
endif()
