add_subdirectory(workspace)
add_subdirectory(providers)
add_subdirectory(channels/shell)
