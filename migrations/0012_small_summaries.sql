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
alter table summaries detach partition minute_summaries;
alter table summaries attach partition minute_summaries for values in (60000, 600000);
