-- Times are Unix milliseconds. Every blob starts with a version byte; store/codecs has the formats.

create table services (
  id integer generated always as identity primary key,
  -- Null from the moment the service is deleted until its rows are gone.
  name text unique,
  -- Writers lock this row and number windows from here, so serials are in commit order and have no gaps.
  last_serial bigint not null default 0,
  function_count integer not null default 0,
  -- The earliest start of any window that it ever had, so that answers know whether anything has expired.
  first_ms bigint,
  -- Labels found to have too many values to split summaries by.
  instance_labels text[] not null default '{}',
  -- Retention shorter than the default.
  window_days integer,
  hour_days integer,
  day_days integer,
  -- Data is whole from these times on. They only advance.
  windows_from_ms bigint not null default 0,
  hours_from_ms bigint not null default 0,
  days_from_ms bigint not null default 0
);

-- The worker publishes its retention flags here, for ingest and query to read.
create table retention_defaults (
  only_row boolean primary key default true check (only_row),
  window_days integer not null,
  hour_days integer not null,
  day_days integer not null,
  -- Set while --max-storage cuts into the retention above.
  storage_notice text
);
insert into retention_defaults (window_days, hour_days, day_days) values (7, 90, 400);

create table summary_progress (
  service_id integer primary key references services on delete cascade,
  -- Each write of summaries or totals raises this, and fails if another did so first.
  revision bigint not null default 0,
  -- Summaries hold exactly the windows up to this serial. Later ones are pending.
  summarised_serial bigint not null default 0,
  -- Hour and day summaries exist before these times.
  hours_until_ms bigint not null default 0,
  days_until_ms bigint not null default 0,
  -- The same for instance totals, which span an hour before totals_hourly_until_ms and ten minutes after.
  totalled_serial bigint not null default 0,
  totals_hourly_until_ms bigint not null default 0
);

-- What one day of a service used: the next stack number, quotas, and size.
create table service_days (
  service_id integer not null,
  day integer not null,
  stacks integer not null default 0,
  new_series integer not null default 0,
  new_functions integer not null default 0,
  over_quota_windows bigint not null default 0,
  moved_windows bigint not null default 0,
  bytes bigint not null default 0,
  primary key (service_id, day)
);

-- The series that share all labels but those of single JVMs. Summaries are kept for each group.
create table series_groups (
  service_id integer not null,
  id integer generated always as identity,
  type text not null,
  unit text not null,
  labels jsonb not null,
  instance_labels text[] not null,
  -- Windows start in [first_ms, last_ms), whole minutes.
  first_ms bigint not null,
  last_ms bigint not null,
  primary key (service_id, id)
);

create table series (
  service_id integer not null,
  id bigint generated always as identity,
  -- A hash of type, unit and labels.
  key bytea not null,
  group_id integer not null,
  labels jsonb not null,
  run_start_ms bigint,
  first_ms bigint not null,
  last_ms bigint not null,
  primary key (service_id, id),
  unique (service_id, key)
) with (fillfactor = 80);

create table functions (
  service_id integer not null,
  -- From 1.
  number integer not null,
  name_hash bytea not null,
  name text not null,
  file text not null,
  kind smallint not null,
  primary key (service_id, number),
  unique (service_id, name_hash)
);

-- Which windows of a run are stored. A run that loses none needs one range.
create table receipts (
  run_id bytea not null,
  type text not null,
  service_id integer not null,
  sequences int8multirange not null,
  first_start_ms bigint not null,
  seen_ms bigint not null,
  primary key (run_id, type)
) with (fillfactor = 70);

-- "day" is the service's own day (store/days.ts). Partitions are made by store/partitions.ts.
create table stacks (
  service_id integer not null,
  day integer not null,
  id bigint not null,
  number integer not null,
  -- False if the quota replaced a function. Such a row is not copied to the next day, so that its names can come back.
  is_exact boolean not null default true,
  frames bytea not null,
  primary key (service_id, id, day),
  unique (service_id, number, day)
) partition by range (day);

create table windows (
  service_id integer not null,
  day integer not null,
  serial bigint not null,
  series_id bigint not null,
  start_ms bigint not null,
  stored_ms bigint not null,
  period bigint not null,
  samples bigint not null,
  failed_samples bigint not null,
  dropped_samples bigint not null,
  group_id integer not null,
  duration_ms bigint not null,
  weight numeric not null,
  entries bytea not null,
  primary key (service_id, serial, day)
) partition by range (day);
create index windows_by_start on windows (service_id, start_ms);
create index windows_by_series on windows (service_id, series_id, start_ms);

create table summaries (
  service_id integer not null,
  span_ms integer not null,
  start_ms bigint not null,
  group_id integer not null,
  revision bigint not null,
  windows bigint not null,
  samples bigint not null,
  failed_samples bigint not null,
  dropped_samples bigint not null,
  weight numeric not null,
  tree bytea not null,
  functions bytea not null,
  primary key (service_id, span_ms, start_ms, group_id)
) partition by list (span_ms);

-- Rows add up: one series and span may have several, each made from other windows.
create table instance_totals (
  service_id integer not null,
  span_ms integer not null,
  start_ms bigint not null,
  series_id bigint not null,
  windows bigint not null,
  samples bigint not null,
  failed_samples bigint not null,
  dropped_samples bigint not null,
  duration_ms bigint not null,
  weight numeric not null,
  functions bytea not null
);
create index instance_totals_by_start on instance_totals (service_id, start_ms, series_id);

-- Varints do not compress, and a query reads only the start of an uncompressed tree.
alter table windows alter entries set storage external;
alter table summaries alter tree set storage external, alter functions set storage external;
alter table instance_totals alter functions set storage external;

create table minute_summaries partition of summaries for values in (60000) partition by range (start_ms);
create table long_summaries partition of summaries default;
