-- Lets Citus spread a service's rows by its id, as docs/citus.md describes. One Postgres has the same schema.

-- The services that are not deleted. This stays on the coordinator, which alone can keep names unique, and so tells
-- which node a request needs before any is asked.
create table service_names (
  service_id integer generated always as identity primary key,
  name text not null unique
);
insert into service_names overriding system value select id, name from services where name is not null;
select setval('service_names_service_id_seq', last_value, is_called) from services_id_seq;
alter table services alter id drop identity, drop constraint services_name_key;
alter table summary_progress drop constraint summary_progress_service_id_fkey;

-- These stay on the coordinator too, where no key can refer to a spread table.
delete from findings where service_id not in (select service_id from service_names);
delete from finding_looks where service_id not in (select service_id from service_names);
alter table findings drop constraint findings_service_id_fkey,
  add foreign key (service_id) references service_names on delete cascade;
alter table finding_looks drop constraint finding_looks_service_id_fkey,
  add foreign key (service_id) references service_names on delete cascade;
alter table notes add foreign key (service_id) references service_names on delete cascade;

-- Citus takes no identity column of this type.
create sequence group_ids as integer owned by series_groups.id;
select setval('group_ids', last_value, is_called) from series_groups_id_seq;
alter table series_groups alter id drop identity;
alter table series_groups alter id set default nextval('group_ids');

-- It has no rows, and is only locked. A lock on a spread table would need every node.
create table partition_lock (unused boolean);

-- Whether this session chooses nodes for statements. It is called immutable so that the planner folds it, which is safe
-- in `routedTo` of store/database.ts, where it changes no result.
create function is_router() returns boolean language plpgsql immutable parallel safe as $$
begin
  return current_setting('citus.version', true) is not null and current_setting('application_name') not like 'citus%';
end $$;

-- One commit of one service, as store/write/commit.ts lays it out. It is a function so that it takes one round trip and
-- its plans are kept. Returns false, and changes nothing, if the service is no longer as the writer last saw it.
-- It writes row by row. Citus keeps the plans only of such statements, and a plan for many rows that is kept from when
-- a table was small would read all of a service's.
create function commit_windows(service integer, changes jsonb, blobs bytea) returns boolean language plpgsql as $$
declare
  now_ms bigint = changes ->> 'now_ms';
  head record;
  item record;
begin
  if current_setting('fleetflame.is_disk_full', true) = 'true' then return false; end if;
  select * into head from jsonb_to_record(changes -> 'service') c(mark bigint, mark_day integer, mark_serial bigint,
    last_serial bigint, function_count integer, first_ms bigint, instance_labels text[], last_mark bigint,
    windows_from_ms bigint);
  update services set mark = head.mark, mark_day = head.mark_day, mark_serial = head.mark_serial,
    last_serial = head.last_serial, function_count = head.function_count, first_ms = head.first_ms,
    instance_labels = head.instance_labels
  where id = service and name is not null and mark = head.last_mark and windows_from_ms = head.windows_from_ms;
  if not found then return false; end if;

  for item in
    select decode(run_id, 'hex') as run_id, type, sequences, first_start_ms
    from jsonb_to_recordset(changes -> 'receipts') c(run_id text, type text, sequences int8multirange, first_start_ms bigint)
  loop
    insert into receipts as r values (service, item.run_id, item.type, item.sequences, item.first_start_ms, now_ms)
    on conflict (service_id, run_id, type) do update set sequences = r.sequences + excluded.sequences, seen_ms = excluded.seen_ms
    where not r.sequences && excluded.sequences;
    if not found then
      raise 'A window of this commit is stored already, and will be left out.' using errcode = 'FF001';
    end if;
  end loop;

  for item in
    select day, serial, first_ms, dictionary, dictionary_size, has_short_window, group_ids, series_ids,
      substr(blobs, directory[1], directory[2]) as directory, substr(blobs, stacks[1], stacks[2]) as stacks,
      substr(blobs, entries[1], entries[2]) as entries
    from jsonb_to_recordset(changes -> 'segments') c(day integer, serial bigint, first_ms bigint, dictionary integer,
      dictionary_size integer, has_short_window boolean, group_ids integer[], series_ids bigint[], directory integer[],
      stacks integer[], entries integer[])
  loop
    insert into segments values (service, item.day, item.serial, item.first_ms, now_ms, head.mark, item.dictionary,
      item.dictionary_size, item.has_short_window, item.group_ids, item.series_ids, item.directory, item.stacks, item.entries);
  end loop;

  for item in
    select day, serial, first_ms, substr(blobs, trace_keys[1], trace_keys[2]) as trace_keys,
      substr(blobs, span_keys[1], span_keys[2]) as span_keys, substr(blobs, rest[1], rest[2]) as rest
    from jsonb_to_recordset(changes -> 'ids') c(day integer, serial bigint, first_ms bigint, trace_keys integer[],
      span_keys integer[], rest integer[])
  loop
    insert into segment_ids values (service, item.day, item.serial, item.first_ms, item.trace_keys, item.span_keys, item.rest);
  end loop;

  for item in
    select * from jsonb_to_recordset(changes -> 'days') c(day integer, stacks bigint, "newSeries" integer,
      "newFunctions" integer, "newPools" integer, "newEndpoints" integer, "overQuotaWindows" bigint, "movedWindows" bigint,
      bytes bigint, dictionary integer, frames integer, nodes integer)
  loop
    insert into service_days (service_id, day, stacks, new_series, new_functions, new_pools, new_endpoints,
      over_quota_windows, moved_windows, bytes, dictionary, frames, nodes)
    values (service, item.day, item.stacks, item."newSeries", item."newFunctions", item."newPools", item."newEndpoints",
      item."overQuotaWindows", item."movedWindows", item.bytes, item.dictionary, item.frames, item.nodes)
    on conflict (service_id, day) do update set stacks = excluded.stacks, new_series = excluded.new_series,
      new_functions = excluded.new_functions, new_pools = excluded.new_pools, new_endpoints = excluded.new_endpoints,
      moved_windows = excluded.moved_windows, over_quota_windows = excluded.over_quota_windows, bytes = excluded.bytes,
      dictionary = excluded.dictionary, frames = excluded.frames, nodes = excluded.nodes;
  end loop;

  for item in
    select first_number, last_number, substr(blobs, names[1], names[2]) as names
    from jsonb_to_recordset(changes -> 'names') c(first_number integer, last_number integer, names integer[])
  loop
    insert into name_blocks values (service, item.first_number, item.last_number, item.names)
    on conflict (service_id, first_number) do update set last_number = excluded.last_number, names = excluded.names;
  end loop;

  for item in select * from jsonb_to_recordset(changes -> 'lifetimes') c(id bigint, "firstMs" bigint, "lastMs" bigint) loop
    update series set first_ms = least(first_ms, item."firstMs"), last_ms = greatest(last_ms, item."lastMs")
    where service_id = service and id = item.id;
  end loop;

  for item in
    select "groupId" as id, min("firstMs") as first_ms, max("lastMs") as last_ms
    from jsonb_to_recordset(changes -> 'lifetimes') c("groupId" integer, "firstMs" bigint, "lastMs" bigint) group by 1
  loop
    update series_groups set first_ms = least(first_ms, item.first_ms), last_ms = greatest(last_ms, item.last_ms)
    where service_id = service and id = item.id and (first_ms > item.first_ms or last_ms < item.last_ms);
  end loop;

  for item in select * from jsonb_to_recordset(changes -> 'groupTags') c(id integer, name text) loop
    update series_groups set tag_names = tag_names || item.name
    where service_id = service and id = item.id and item.name <> all(tag_names);
  end loop;

  for item in
    select series_id, group_id, cause, decode(run_id, 'hex') as run_id, sequence, min(from_ms) as from_ms,
      max(to_ms) as to_ms, (case when run_id = '' then sum(samples) else max(samples) end)::bigint as samples
    from jsonb_to_recordset(changes -> 'losses') c(series_id bigint, group_id integer, cause text, run_id text,
      sequence bigint, from_ms bigint, to_ms bigint, samples bigint)
    group by series_id, group_id, cause, c.run_id, sequence
  loop
    insert into losses as l
    values (service, item.series_id, item.group_id, item.cause, item.run_id, item.sequence, item.from_ms, item.to_ms, item.samples)
    on conflict (service_id, series_id, cause, run_id, sequence) do update
    set from_ms = least(l.from_ms, excluded.from_ms), to_ms = greatest(l.to_ms, excluded.to_ms),
      samples = case when l.run_id = '' then l.samples + excluded.samples else greatest(l.samples, excluded.samples) end;
  end loop;
  return true;
end $$ set enable_seqscan = off set jit = off;
