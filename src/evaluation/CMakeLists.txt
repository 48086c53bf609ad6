provost_library(evaluation_program FOLDERS . LINKS cli daemon evaluation)
provost_program(provost-eval LINKS evaluation_program)

# In this program alone, the linker sends the calls of these functions to weakening.cpp, which gets
# their symbols as macros. If one's signature changes, the link fails.
set(string "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE")
foreach(seam
    JUDGE_NAME=_ZNK7provost16DestinationRules10judge_nameERKNS_4HostEt
    JUDGE_REQUEST=_ZNK7provost16DestinationRules13judge_requestERKNS_4HostEtRKNS_12AskedRequestE
    VERIFY=_ZN7provost6verifyERKNS_9OperationERKNS_17WorkspaceFindingsERKSt6vectorINS_13DeclaredCheckESaIS7_EERNS_5WorldE
    DESCRIBE_ENVIRONMENT=_ZN7provost20describe_environmentERKNS_9OperationERKNS_15EnvironmentSpecENS_7PurposeE
    ISSUE=_ZN7provost6Broker5issueERNS_11SecretStoreERKNS_9SecretUseERK${string}RKSt8optionalINS_13VaultSettingsEESt8functionIFNS_7FetchedERKNS_12FetchRequestEEESt17basic_string_viewIcS9_E
    SHOW_OPERATION=_ZNK7provost7Records9operationERKNS_8IdentityERK${string}
    APPEND=_ZN7provost8AuditLog16append_canonicalERNS_11TransactionERK${string}S8_S8_
    LOCAL_PROVIDER=_ZN7provost13LocalProviderC1ENS_12LocalOptionsE)
  string(REGEX MATCH "(.*)=(.*)" seam ${seam})
  target_compile_definitions(evaluation_program PRIVATE SEAM_${CMAKE_MATCH_1}="${CMAKE_MATCH_2}")
  target_link_options(provost-eval PRIVATE -Wl,--wrap=${CMAKE_MATCH_2})
endforeach()
