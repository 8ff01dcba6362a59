# Defines tilewise::tilewise, wherever the release was unpacked.
if(NOT TARGET tilewise::tilewise)
  get_filename_component(_tilewise_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(tilewise::tilewise INTERFACE IMPORTED)
  set_target_properties(tilewise::tilewise PROPERTIES
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_tilewise_root}/include"
    INTERFACE_LINK_DIRECTORIES "${_tilewise_root}/lib"
    INTERFACE_LINK_LIBRARIES "${_tilewise_root}/lib/libtilewise.so")
  unset(_tilewise_root)
endif()
