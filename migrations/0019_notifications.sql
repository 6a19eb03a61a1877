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
  -- What each channel has been told, by its name. notify_ms is when the first of them is next due.
  add deliveries jsonb not null default '{}',
  -- Other workers leave the finding alone until then.
  add lease_ms bigint not null default 0,
  drop notify_attempts;
-- None of these has ended yet, however old. What was delivered or is over a day old is no news, and nor is its end.
update findings set deliveries = '{"--webhook-url": {"told": "ended"}}'
where notify_ms is null or found_ms < extract(epoch from now() - interval '1 day') * 1000;
create index open_findings on findings (service_id) where ended_ms is null;
create index due_findings on findings (notify_ms) where notify_ms is not null;

-- Where findings are sent.
create table channels (
  name text primary key,
  format text not null,
  -- These two are secrets, which only workers read. For the channel of --webhook-url they are empty.
  url text not null,
  authorization_header text,
  -- The URL's scheme, host and port, which may be shown.
  origin text not null,
  -- Empty is all.
  services text[] not null default '{}',
  kinds text[] not null default '{}',
  created_ms bigint not null,
  delivered_ms bigint,
  failed_ms bigint,
  failure text not null default '',
  -- Someone waits for a worker to send a test. Once one has, test_failure is empty or says why it failed.
  test_ms bigint,
  test_failure text
);
