-- From now on a small summary has empty blobs, and its windows stand in for them. Those of hours and days are filled
-- in before their windows expire, and this finds them.
create index bare_summaries on long_summaries (service_id, start_ms) where length(tree) = 0;

-- Loss has records of its own.
alter table summaries alter dropped_samples set default 0;
alter table instance_totals alter dropped_samples set default 0;

-- New series are grouped by their version again.
update services set instance_labels = array_remove(instance_labels, 'version') where 'version' = any(instance_labels);

-- Summaries of ten minutes lie between those of minutes and hours. They exist from the first of these times to the
-- second, and expire with the minutes.
alter table summary_progress
  add tens_from_ms bigint not null default 0,
  add tens_until_ms bigint not null default 0;
update summary_progress set tens_from_ms = hours_until_ms, tens_until_ms = hours_until_ms;

-- Citus takes no partition of a partition, so there is now one level of them, by span and start.
alter table summaries rename to nested_summaries;
create table summaries (like nested_summaries including defaults including storage) partition by range (span_ms, start_ms);
alter table nested_summaries detach partition long_summaries;
alter table summaries attach partition long_summaries for values from (3600000, minvalue) to (maxvalue, maxvalue);
do $$
declare day bigint;
begin
  for day in select substring(relname from '\d+$') from pg_inherits join pg_class on oid = inhrelid
    where inhparent = 'minute_summaries'::regclass
  loop
    execute format('alter table minute_summaries detach partition minute_summaries_%s', day);
    execute format('alter table summaries attach partition minute_summaries_%s for values from (60000, %s) to (60000, %s)',
      day, day * 86400000, (day + 1) * 86400000);
    execute format('create table ten_minute_summaries_%s partition of summaries for values from (600000, %s) to (600000, %s)',
      day, day * 86400000, (day + 1) * 86400000);
  end loop;
end $$;
drop table nested_summaries;
alter table summaries add primary key (service_id, span_ms, start_ms, group_id);
