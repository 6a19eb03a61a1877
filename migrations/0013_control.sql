-- The revision of a save that left the rule in its place. The greater of this and `revision` is the rule's version.
alter table rules add column edited_revision bigint;
-- The key of the request that added the rule, so that a retry does not add another.
alter table rules add column request_key text unique;

-- A daemon with a token for some services reports under a hashed id. This is its own id, which outlasts the token.
alter table host_reports add column own_id text;
create index host_reports_by_own_id on host_reports (own_id) where own_id is not null;
