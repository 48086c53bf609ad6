# Benchmarks are built only when named as a target.
add_executable(redaction_bench EXCLUDE_FROM_ALL redaction.cpp)
target_link_libraries(redaction_bench PRIVATE redaction PkgConfig::re2)
