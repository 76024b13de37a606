# For find_package(tgexport). It defines:
#
#   tgexport::tgexport   the command
#   tgexport::tgrt       libtgrt, which opens packages at run time
#   tgexport_add_model(NAME MODEL [OPTIONS flag...] [DEPENDS file...])
#                        a target NAME to link: it exports MODEL whenever that changes, and has the
#                        header libNAME.h with the functions NAME_instance_new and so on

if(TARGET tgexport::tgexport)
  return()
endif()

# The paths are from this file, so that an installation can be moved.
get_filename_component(tgexport_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
add_executable(tgexport::tgexport IMPORTED GLOBAL)
set_target_properties(tgexport::tgexport PROPERTIES IMPORTED_LOCATION "${tgexport_here}/@BINDIR@/tgexport")
get_filename_component(tgexport_libraries "${tgexport_here}/../.." ABSOLUTE)
get_filename_component(tgexport_headers "${tgexport_here}/@INCLUDEDIR@" ABSOLUTE)
add_library(tgexport::tgrt SHARED IMPORTED GLOBAL)
set_target_properties(tgexport::tgrt PROPERTIES
  IMPORTED_LOCATION "${tgexport_libraries}/libtgrt.so.0"
  IMPORTED_SONAME libtgrt.so.0
  INTERFACE_INCLUDE_DIRECTORIES "${tgexport_headers}")

function(tgexport_add_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "OPTIONS;DEPENDS")
  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.tgexport")
  file(MAKE_DIRECTORY "${folder}")
  if(CMAKE_CROSSCOMPILING)
    list(PREPEND given_OPTIONS --target "${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
  endif()
  add_custom_command(
    OUTPUT "${folder}/lib${name}.so" "${folder}/lib${name}.h"
    COMMAND tgexport::tgexport "${model}" -o "${folder}/lib${name}.so" --prefix ${name} ${given_OPTIONS}
    DEPENDS "${model}" ${given_DEPENDS} tgexport::tgexport
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  add_custom_target(${name}_export DEPENDS "${folder}/lib${name}.so")
  add_library(${name} SHARED IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${folder}/lib${name}.so"
    IMPORTED_NO_SONAME TRUE
    INTERFACE_INCLUDE_DIRECTORIES "${folder}")
  add_dependencies(${name} ${name}_export)
endfunction()
