# embed_text(TARGET NAME FILE...) defines aotscope::NAME, a string_view of the files one after
# another. The build runs this file again as a script, to write that definition.

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(file IN LISTS FILES)
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  file(WRITE ${OUTPUT} "#include <string_view>\nnamespace aotscope {\n"
             "extern const std::string_view ${NAME} = R\"embedded(${text})embedded\";\n}\n")
  return()
endif()

function(embed_text target name)
  set(output ${PROJECT_BINARY_DIR}/embedded/${name}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DOUTPUT=${output} "-DFILES=${ARGN}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
