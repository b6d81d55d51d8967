find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(aotscope_tests ${test_sources})
target_include_directories(aotscope_tests PRIVATE .)
target_link_libraries(aotscope_tests PRIVATE aotscope_core GTest::gtest_main)
# The tests spend their time in the product, so optimising them would only slow the build.
target_compile_options(aotscope_tests PRIVATE -O0)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "AOTSCOPE_PROGRAM=\"$<TARGET_FILE:aotscope>\";AOTSCOPE_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
add_dependencies(aotscope_tests aotscope)

gtest_discover_tests(aotscope_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
