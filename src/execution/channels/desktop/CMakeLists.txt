# These end up in the static guest. Each needs only those after it.
set(archives)
foreach(name xcb-damage xcb-randr xcb-xtest xcb Xau Xdmcp png16)
  find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
  list(APPEND archives ${${name}_ARCHIVE})
endforeach()
provost_library(desktop_driver FOLDERS . LINKS contract ${archives} ${ZLIB_ARCHIVE})
# See x_connection.cpp.
target_link_options(desktop_driver INTERFACE -Wl,--wrap=getaddrinfo)
