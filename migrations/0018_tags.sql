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

-- What tags add to a commit, as store/write/new-tags.ts lays it out. It follows commit_windows in the same statement.
create function commit_tags(service integer, changes jsonb, blobs bytea) returns boolean language plpgsql as $$
declare item record;
begin
  insert into segment_ids
  select service, day, serial, first_ms, substr(blobs, trace_keys[1], trace_keys[2]),
    substr(blobs, span_keys[1], span_keys[2]), substr(blobs, rest[1], rest[2])
  from jsonb_to_recordset(changes -> 'ids') c(day integer, serial bigint, first_ms bigint, trace_keys integer[],
    span_keys integer[], rest integer[]);

  for item in select * from jsonb_to_recordset(changes -> 'groups') c(id integer, name text) loop
    update series_groups set tag_names = tag_names || item.name
    where service_id = service and id = item.id and item.name <> all(tag_names);
  end loop;

  for item in select * from jsonb_to_recordset(changes -> 'days') c(day integer, "newEndpoints" integer) loop
    update service_days set new_endpoints = item."newEndpoints" where service_id = service and day = item.day;
  end loop;
  return true;
end $$ set enable_seqscan = off set jit = off;
