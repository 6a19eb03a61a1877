-- Finds the series of a group that lived in a range. An index on last_ms would get a new entry for every live series
-- each minute. Its day changes only once a day, so the other updates stay within the row's page.
alter table series add last_day integer generated always as (last_ms / 86400000) stored;
create index series_by_group on series (service_id, group_id, last_day, first_ms);
