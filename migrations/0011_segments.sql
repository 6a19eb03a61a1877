-- Format 2, which docs/storage.md describes. Servers of format 1 fail on the tables that are set aside here, so they
-- store and answer nothing from now on. The worker converts those tables and empties them.
do $$
begin
  -- Running servers take these locks in different orders, so give them all up rather than be part of a deadlock.
  -- The last three are for the next migrations, which run in the same transaction.
  loop
    begin
      lock table services;
      set local lock_timeout = '500ms';
      lock table stacks, windows, functions, receipts, service_days, moved_windows, summaries, instance_totals, series,
        summary_progress, rules, host_reports;
      set local lock_timeout to default;
      exit;
    exception when lock_not_available or deadlock_detected then
      perform pg_sleep(0.1);
    end;
  end loop;
end $$;
alter table stacks rename to format1_stacks;
alter table windows rename to format1_windows;

alter table services
  -- Random, and new with each commit. The segment with this day and serial holds it too, so whoever caches a service's
  -- numbers can tell whether a failover or a restore has lost the commit that they came from.
  add mark bigint not null default floor(random() * 2 ^ 52),
  add mark_day integer not null default 0,
  add mark_serial bigint not null default 0,
  -- Windows up to this serial are still in format 1. Those start before the time.
  add unconverted_serial bigint not null default 0,
  add unconverted_until_ms bigint not null default 0;
update services s set unconverted_serial = last_serial,
  unconverted_until_ms = coalesce((select max(last_ms) from series_groups where service_id = s.id), 0);

alter table service_days
  alter stacks type bigint,
  -- The day's newest dictionary, and what it holds.
  add dictionary integer not null default 0,
  add frames integer not null default 0,
  add nodes integer not null default 0;
update service_days set bytes = 0;

-- Some windows of one commit, with consecutive serials. They start within a minute of first_ms.
create table segments (
  service_id integer not null,
  day integer not null,
  -- Of its last window.
  serial bigint not null,
  first_ms bigint not null,
  stored_ms bigint not null,
  mark bigint not null,
  dictionary integer not null,
  -- The frames and nodes that the dictionary had after this commit.
  dictionary_size integer not null,
  has_short_window boolean not null,
  group_ids integer[] not null,
  series_ids bigint[] not null,
  directory bytea not null,
  -- What the commit added to the dictionary. Only its first segment of the day has this.
  stacks bytea,
  entries bytea not null,
  primary key (service_id, serial, day)
) partition by range (day);
create index segments_by_start on segments (service_id, first_ms);
create index segments_with_stacks on segments (service_id, dictionary, dictionary_size) where stacks is not null;
-- These are compressed already, and a query reads single windows out of entries.
alter table segments alter stacks set storage external, alter entries set storage external,
  alter directory set storage plain, alter series_ids set storage main, alter group_ids set storage main;

do $$
declare day integer;
begin
  for day in select substring(relname from '\d+$') from pg_inherits join pg_class on oid = inhrelid
    where inhparent = 'format1_windows'::regclass
  loop
    execute format('create table segments_%s partition of segments for values from (%s) to (%s)', day, day, day + 1);
  end loop;
end $$;

-- The names of a service's functions, which are numbered from 1. The last block grows until it is worth compressing.
create table name_blocks (
  service_id integer not null,
  first_number integer not null,
  last_number integer not null,
  names bytea not null,
  primary key (service_id, first_number)
);
insert into name_blocks
select service_id, min(number), max(number), '\x02'::bytea || string_agg(
  convert_to(chr(64 + kind) || name, 'UTF8') || '\x00'::bytea || convert_to(file, 'UTF8') || '\x00'::bytea, '' order by number)
from functions group by service_id, number / 2048;
drop table functions;

-- Which windows of a run are stored, or that an upload is. A run that loses none needs one range.
alter table receipts rename to format1_receipts;
alter index receipts_pkey rename to format1_receipts_pkey;
create table receipts (
  service_id integer not null,
  run_id bytea not null,
  type text not null,
  sequences int8multirange not null,
  first_start_ms bigint not null,
  seen_ms bigint not null,
  primary key (service_id, run_id, type)
) with (fillfactor = 70);
-- Format 1 put the service's id after the run's if the sender's token was for some services only.
insert into receipts
select service_id, substring(run_id for 16), type, range_agg(one_range), min(first_start_ms), max(seen_ms)
from format1_receipts, unnest(sequences) one_range group by 1, 2, 3;
drop table format1_receipts;

-- Samples that were lost, or that are stored without their detail or their own time. profile/loss-causes.ts has the causes.
create table losses (
  service_id integer not null,
  series_id bigint not null,
  group_id integer not null,
  cause text not null,
  -- A sender's record is known by these. The server's own have no run, and add up for each hour, which is the sequence.
  run_id bytea not null,
  sequence bigint not null,
  from_ms bigint not null,
  to_ms bigint not null,
  samples bigint not null,
  primary key (service_id, series_id, cause, run_id, sequence)
);
create index losses_by_end on losses (service_id, to_ms);
insert into losses
select service_id, series_id, group_id, 'moved', '', hour_ms / 3600000, first_ms, last_ms + 1, 0 from moved_windows;
drop table moved_windows;
