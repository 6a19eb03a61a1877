-- Names of thread pools that a service added on the day. Names that hold a request's text would never stop coming.
alter table service_days add column new_pools integer not null default 0;
