# Everything but the C library is linked statically: each shared library adds to the start-up time
# of a program that often runs for two milliseconds.

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19)
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "LLVM 19 or later is needed; found ${LLVM_PACKAGE_VERSION} in ${LLVM_DIR}")
endif()

llvm_map_components_to_libnames(llvm_libraries
  AArch64Desc AArch64Disassembler AArch64Info
  ARMDesc ARMDisassembler ARMInfo
  X86Desc X86Disassembler X86Info
  DebugInfoDWARF DebugInfoPDB Demangle Object Support)

add_library(aotscope_dependencies INTERFACE)
target_include_directories(aotscope_dependencies SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS}
                           $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(aotscope_dependencies INTERFACE ${llvm_libraries} Threads::Threads)

foreach(name deflate lzma z zstd)
  find_library(AOTSCOPE_LIB_${name} NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(aotscope_dependencies INTERFACE ${AOTSCOPE_LIB_${name}})
endforeach()

# LLVM's package names the shared zlib and zstd, and Z3, which nothing here calls.
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES
                      "LLVMDemangle;${AOTSCOPE_LIB_z};${AOTSCOPE_LIB_zstd};${CMAKE_DL_LIBS}")

# These archives name each scheduling class of each CPU model, for LLVM's own debug output. Those
# pointers are most of the program's relocations and double its start-up time. A disassembler never
# reads them, so link copies in which they stay null.
find_program(AOTSCOPE_OBJCOPY objcopy REQUIRED)
foreach(library LLVMAArch64Desc LLVMARMDesc LLVMX86Desc)
  get_target_property(archive ${library} LOCATION)
  set(copy ${PROJECT_BINARY_DIR}/lib${library}.a)
  execute_process(COMMAND ${AOTSCOPE_OBJCOPY} --remove-relocations=.data.rel.ro.*SchedClasses*
                          ${archive} ${copy} COMMAND_ERROR_IS_FATAL ANY)
  get_target_property(configuration ${library} IMPORTED_CONFIGURATIONS)
  set_target_properties(${library} PROPERTIES IMPORTED_LOCATION_${configuration} ${copy})
endforeach()
