# Not supported: client ID metadata documents, client secrets, asking for more scopes in mid-session.
client:
  - auth/basic-cimd
  - auth/pre-registration
  - auth/scope-step-up
