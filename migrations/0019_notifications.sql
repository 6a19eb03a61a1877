alter table findings
  drop constraint findings_pkey,
  add primary key (service_id, id),
  -- Null while the incident lasts.
  add ended_ms bigint,
  -- When a detector last saw the incident go on, if it has since found_ms.
  add seen_ms bigint,
  add muted_until_ms bigint not null default 0,
  -- The name of the token that muted it.
  add muted_by text not null default '',
  -- What each channel has been told, by its id. notify_ms is when the first of them is next due.
  add deliveries jsonb not null default '{}',
  -- Other workers leave the finding alone until then.
  add lease_ms bigint not null default 0;
create index open_findings on findings (service_id) where ended_ms is null;
create index due_findings on findings (notify_ms) where notify_ms is not null;

-- Where findings are sent.
create table channels (
  id integer generated always as identity primary key,
  name text not null unique,
  format text not null,
  -- These two are secrets, which only workers read. The channel of --webhook-url stores neither.
  url text,
  authorization_header text,
  -- The URL's scheme, host and port, which may be shown.
  origin text not null,
  -- Null is all.
  services text[],
  kinds text[],
  created_ms bigint not null,
  delivered_ms bigint,
  failed_ms bigint,
  failure text,
  -- Someone waits for a worker to send a test. Once one has, test_failure is empty or says why it failed.
  test_ms bigint,
  test_failure text
);
