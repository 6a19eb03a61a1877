-- From now on a small summary has empty blobs, and its windows stand in for them. Those of hours and days are filled
-- in before their windows expire, and this finds them.
create index bare_summaries on long_summaries (service_id, start_ms) where length(tree) = 0;

-- Loss has records of its own.
alter table summaries alter dropped_samples set default 0;
alter table instance_totals alter dropped_samples set default 0;

-- New series are grouped by their version again.
update services set instance_labels = array_remove(instance_labels, 'version') where 'version' = any(instance_labels);
