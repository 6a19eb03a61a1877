-- The latest report of each daemon. One row, replaced whole, so that a report costs one write however many JVMs it has.
create table host_reports (
  daemon_id text primary key,
  last_seen_ms bigint not null,
  expires_ms bigint not null,
  -- HostReport and JvmReport[] in store/agents.ts.
  host jsonb not null,
  jvms jsonb not null
);
