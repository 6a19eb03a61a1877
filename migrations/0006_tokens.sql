-- Tokens are long and random, so a fast hash is enough to keep them secret.
create table tokens (
  id integer generated always as identity primary key,
  name text not null,
  sha256 bytea not null unique,
  scope text not null,
  -- Null for every service. They need not have sent a profile yet.
  services text[],
  created_ms bigint not null,
  -- Revoked tokens are kept: a database that ever had a token is never served without one again.
  revoked_ms bigint
);
create unique index tokens_in_force on tokens (name) where revoked_ms is null;

-- The name of the token that made the change. Empty on a server without tokens.
alter table control_log add column author text not null default '';
