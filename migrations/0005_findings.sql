-- What the worker found by comparing releases and JVMs.
create table findings (
  id bigint generated always as identity primary key,
  service_id integer not null references services on delete cascade,
  -- Names the release or the JVM, so that it is reported once, however many workers look.
  subject text not null,
  found_ms bigint not null,
  -- As store/compare/findings.ts describes it. It only gains fields.
  detail jsonb not null,
  -- When the webhook is next tried; null once it has been delivered.
  notify_ms bigint,
  notify_attempts integer not null default 0,
  unique (service_id, subject)
);
create index findings_by_time on findings (found_ms);

-- When to look at a release, or at a service's JVMs, again. A worker claims a look by moving next_ms on.
create table finding_looks (
  service_id integer not null references services on delete cascade,
  subject text not null,
  first_ms bigint not null,
  next_ms bigint not null,
  -- The service's last window at the last look. With nothing new, there is nothing to look at.
  serial bigint not null,
  primary key (service_id, subject)
);
