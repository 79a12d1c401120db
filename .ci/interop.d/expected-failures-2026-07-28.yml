# Not supported: client ID metadata documents, client secrets, asking for more scopes in mid-session,
# and logging in again by itself when a server changes its issuer.
client:
  - auth/authorization-server-migration
  - auth/basic-cimd
  - auth/pre-registration
  - auth/scope-step-up
