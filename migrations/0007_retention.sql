-- Like the rest of its row, this changes only when a worker is given a value. Null is no limit.
alter table retention_defaults add max_storage_bytes bigint;

-- Windows that are stored at another time than their own, so that answers can say so. A row for each series and hour.
create table moved_windows (
  service_id integer not null references services on delete cascade,
  hour_ms bigint not null,
  series_id bigint not null,
  group_id integer not null,
  -- The first and the last of their starts, as stored.
  first_ms bigint not null,
  last_ms bigint not null,
  primary key (service_id, hour_ms, series_id)
);
