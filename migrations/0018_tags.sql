-- The tags of profile/tags.ts, but for pools and classes, that any window of the group has had.
alter table series_groups add tag_names text[] not null default '{}';
alter table service_days add new_endpoints integer not null default 0;

-- A summary split by those tags, as store/codecs/tag-cells.ts lays it out. Both are empty if it has none.
alter table summaries add tag_totals bytea not null default '', add tag_details bytea not null default '';
alter table summaries alter tag_details set storage external;

-- The trace and span ids of a segment's windows, which are kept for a shorter time. store/codecs/ids.ts has the layout.
create table segment_ids (
  service_id integer not null,
  day integer not null,
  serial bigint not null,
  first_ms bigint not null,
  -- The last four bytes of each id, which is all that a search reads.
  trace_keys bytea not null,
  span_keys bytea not null,
  rest bytea not null,
  primary key (service_id, first_ms, serial, day)
) partition by range (day);
alter table segment_ids alter trace_keys set storage external, alter span_keys set storage external,
  alter rest set storage external;

do $$
declare day integer;
begin
  for day in select substring(relname from '\d+$') from pg_inherits join pg_class on oid = inhrelid
    where inhparent = 'segments'::regclass
  loop
    execute format('create table segment_ids_%s partition of segment_ids for values from (%s) to (%s)', day, day, day + 1);
  end loop;
end $$;
