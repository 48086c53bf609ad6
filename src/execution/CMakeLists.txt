add_subdirectory(workspace)
add_subdirectory(providers)
add_subdirectory(gateway)
add_subdirectory(channels/shell)
